# A Throne in which the sides are about even, and the recipe behind the shipped `fair-champion`.
game: throne
rules:
  black_army: KQBBNN
total_timesteps: 80_000_000

# Most of what the champion knows still holds, and it needs no curriculum.
init: champion-v2
curriculum_timesteps: 0

scatter_share: 0.4
vf_coef: 50
gradient_share: 0.35
num_envs: 2048
batch_size: 4096
gae_lambda: 0.88

optimizer: muon
weight_decay: 0.1
learning_rate: 2.0e-3
learning_rate_final_scale: 0.01
ent_coef: 0.06
ent_coef_final_scale: 0.02
