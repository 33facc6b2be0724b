# The long recipe for chess. Stop it whenever you like, and go on with --resume.
game: chess
algorithm: SelfPlayNNUE
max_minutes: 149
eval_games: 0

network_kwargs:
  width: 256
  buckets: 8
num_envs: 2048
n_steps: 16
batch_size: 4096
noise: 16
adjudication: 0.8
# Random endings, which games seldom reach.
scatter_share: 0.08
# A weak network gains most from many games, and a strong one from better scores.
nodes: [100, 150, 200, 250]
td_lambda: 0.7
# A steeper discount than usual, so that won endings have a slope to climb.
gamma: 0.997
# Fresh targets while the values still move, and then as many as possible, to average their noise away.
buffer_share: [0.04, 0.08, 0.18, 0.4]
buffer_size: 30_000_000
replay_ratio: [4, 4, 4, 5, 6, 16]
# The more positions the buffer holds, the less of what they teach is noise.
weight_decay: [3, 1.8, 1.3, 1]
learning_rate: 1.2e-3
learning_rate_final_scale: 0.01
