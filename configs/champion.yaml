# The long recipe, behind the shipped bot. Stop it whenever you like, and go on with --resume.
game: throne
max_minutes: 90

# What `quick` adds to the defaults.
scatter_share: 0.4
vf_coef: 50
gradient_share: 0.35

# A wider network, larger batches and a longer horizon than a run of minutes can use.
network_kwargs:
  net_arch: [256, 128, 128]
num_envs: 2048
batch_size: 4096
gae_lambda: 0.88
curriculum_timesteps: 5_000_000

# More entropy than a short run can afford, so that the policy does not settle on its first ideas.
# Both fall nearly to nothing, so the last checkpoint needs no averaging.
ent_coef: 0.08
ent_coef_final_scale: 0.05
learning_rate: 1.3e-3
learning_rate_final_scale: 0.01
