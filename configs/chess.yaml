# Chess from scratch. Plain self-play drowns in draws, so two things lend it a signal.
game: chess
total_timesteps: 40_000_000
network_kwargs:
  net_arch: [256, 128, 128]
batch_size: 4096

# Games that begin with a mate or a won ending in reach.
start_share: 0.6
random_starts: 0
# Part of each next position's value comes from a count of material, so that a capture pays at once.
heuristic_weight: 0.25
# Longer than the run: a player this weak still needs both at the end.
curriculum_timesteps: 80_000_000

# The discount makes the side that is ahead get on with it.
gamma: 0.98
gae_lambda: 0.75
ent_coef: 0.06
