# The long recipe for chess, which is as strong as the shipped bot. Stop it whenever you like, and go on with --resume.
game: chess
algorithm: SelfPlayNNUE
total_timesteps: 10_000_000
eval_games: 0

num_envs: 256
batch_size: 2048
# A weak network gains most from many games, and a strong one from better scores.
nodes: [60, 80, 100]
# Fresh targets while the values still move, and then as many as possible, to average their noise away.
buffer_share: [0.04, 0.06, 0.15, 0.35]
buffer_size: 4_000_000
replay_ratio: 8
weight_decay: 0.3
learning_rate: 2.5e-3
learning_rate_final_scale: 0.01
