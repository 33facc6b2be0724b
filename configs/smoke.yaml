# A few seconds of training, to see that everything works.
game: throne
total_timesteps: 65_536
checkpoint_interval: 32_768
eval_games: 40
num_envs: 256
n_steps: 16
batch_size: 1024
