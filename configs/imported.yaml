# PPO for a game of OpenSpiel's with perfect information. It is the default if the game has chance.
game: open_spiel:backgammon
max_minutes: 4.5
eval_games: 100

network: mlp
network_kwargs:
  net_arch: [128, 128]
learning_rate: 3.0e-3
ent_coef: 0.01

# Such a game is slow to step, and its luck is not taken out, so updates are many and lean on the values.
num_envs: 256
batch_size: 512
n_epochs: 2
gae_lambda: 0.7
vf_coef: 10
