# The default recipe: a good player in about five minutes.
# Every key that is left out has its default, which docs/training.md lists.
game: throne
max_minutes: 4.5

# Positions that self-play would never reach, which is where a policy's holes are.
scatter_share: 0.5
# The value's gradient is less noisy than the policy's, so it should shape the layers that they share.
vf_coef: 50
# Most decisions teach little, so the time is better spent on more games.
gradient_share: 0.35
