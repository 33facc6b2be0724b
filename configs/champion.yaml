# The long recipe, behind the shipped bot. Stop it whenever you like, and go on with --resume.
game: throne
total_timesteps: 600_000_000

# More entropy than a short run can afford, so that the policy does not settle on its first ideas.
ent_coef: 0.09
ent_coef_final_scale: 0.1
learning_rate: 1.5e-3
curriculum_timesteps: 5_000_000

# Past selves, so that neither colour forgets what an older opponent would do to it.
league_share: 0.25
league_size: 8
league_interval: 5_000_000
