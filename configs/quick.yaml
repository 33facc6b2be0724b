# The default recipe: a good player in about five minutes.
# Every key that is left out has its default, which docs/training.md lists.
game: throne
max_minutes: 4.5

# Positions that self-play would never reach, which is where a policy's holes are.
scatter_share: 0.5
scatter_ageing: 0.3
# The value's gradient is less noisy than the policy's, so it should shape the layers that they share.
vf_coef: 50
# Most decisions teach little, so the time is better spent on more games.
gradient_share: 0.5
gae_lambda: 0.82

# Muon gets as far as Adam in about two thirds of the steps, and out of the stall sooner.
optimizer: muon
learning_rate: 5.0e-3
# Its steps keep their size, so without decay the weights grow and the network learns less.
weight_decay: 0.1
# An update has fixed costs, which every learner pays, and Muon loses little to half as many.
batch_size: 4096
curriculum_timesteps: 1_500_000
# Muon sharpens a policy fast, so it needs more entropy. The last steps settle it, and explore no more.
ent_coef: 0.07
learning_rate_final_scale: 0.01
ent_coef_final_scale: 0.02
