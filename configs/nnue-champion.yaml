# The long recipe for chess, behind the shipped bot. Stop it whenever you like, and go on with --resume.
game: chess
algorithm: SelfPlayNNUE
max_minutes: 95
eval_games: 0

network_kwargs:
  width: 256
num_envs: 1024
batch_size: 4096
# A weak network gains most from many games, and a strong one from better scores.
nodes: [60, 100, 150, 200]
td_lambda: 0.82
# Fresh targets while the values still move, and then as many as possible, to average their noise away.
buffer_share: [0.03, 0.04, 0.08, 0.22]
buffer_size: 10_000_000
weight_decay: 0.15
learning_rate: 2.5e-3
learning_rate_final_scale: 0.01
