# The default recipe for a game without chance: AlphaZero with few simulations, on local patterns.
algorithm: AlphaZero
game: open_spiel:connect_four
max_minutes: 4.5
eval_games: 100

network: patterns
num_envs: 256
n_steps: 8
batch_size: 256
simulations: 8
replay_ratio: 2
buffer_size: 100_000
learning_rate: 1.0e-2
vf_coef: 2
