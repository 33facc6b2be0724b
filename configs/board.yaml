# The default recipe for a game without chance: AlphaZero with few simulations, on local patterns.
algorithm: AlphaZero
game: open_spiel:connect_four
max_minutes: 4.5
eval_games: 100

network: patterns
num_envs: 256
n_steps: 16
batch_size: 512
learning_rate: 4.0e-3
vf_coef: 1.5

# In minutes, more games teach more than deeper searches do. The noise has rare actions tried.
simulations: 3
search:
  c_scale: 3
  gumbel_scale: 2

# A new network's values say nothing, so results must reach far back, and old targets soon go.
td_lambda: 0.9
buffer_size: 50_000
