# The long recipe, behind the shipped bot. Stop it whenever you like, and go on with --resume.
game: throne
max_minutes: 150

# Most of what `quick` adds to the defaults.
scatter_share: 0.4
vf_coef: 50
gradient_share: 0.35
optimizer: muon

# A wider network, larger batches and a longer horizon than a run of minutes can use.
network_kwargs:
  net_arch: [256, 256, 256]
num_envs: 4096
batch_size: 16384
gae_lambda: 0.85
curriculum_timesteps: 5_000_000

# Muon's steps keep their size, so without decay the weights grow and the network stops learning.
learning_rate: 2.5e-3
weight_decay: 0.05

# More entropy than a short run can afford, so that the policy does not settle on its first ideas.
# Both fall nearly to nothing, so the last checkpoint needs no averaging.
ent_coef: 0.07
ent_coef_final_scale: 0.02
learning_rate_final_scale: 0.005

# A few games against its own weak beginnings teach it to punish mistakes that it no longer makes.
# They come last: given a whole run, it learns to recognise those opponents, and mistakes strangers for them.
league_share: 0.06
league_timesteps: 16_000_000
league_start: 0.95
