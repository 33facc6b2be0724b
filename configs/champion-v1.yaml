# The first edition of `champion`, behind Throne's champion-v1. It stays, so that its runs can go on.
game: throne
total_timesteps: 600_000_000

# A wider network, larger batches and a longer horizon than a run of minutes can use.
network_kwargs:
  net_arch: [256, 128, 128]
num_envs: 2048
batch_size: 4096
gae_lambda: 0.92

# More entropy than a short run can afford, so that the policy does not settle on its first ideas.
ent_coef: 0.09
ent_coef_final_scale: 0.1
learning_rate: 1.5e-3
curriculum_timesteps: 5_000_000

# Past selves, so that neither colour forgets what an older opponent would do to it.
league_share: 0.25
league_size: 8
league_interval: 5_000_000
