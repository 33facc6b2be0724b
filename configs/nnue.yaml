# Chess from nothing in five minutes: an NNUE that learns from its own alpha-beta search.
game: chess
algorithm: SelfPlayNNUE
max_minutes: 5

# Many games and few steps, since each step has fixed costs, which an actor pays again.
num_envs: 512
n_steps: 16
batch_size: 2048
noise: 16
adjudication: 0.8
td_lambda: 0.65
# Fresh targets while the values still move, and then many, to average their noise away.
buffer_share: [0.04, 0.1, 0.25, 0.5]
replay_ratio: [5, 5, 6, 14]
# Search compares positions that are nearly alike, so it gains far more from a smooth network than the loss shows.
learning_rate: 1.5e-3
weight_decay: 5

# Each checkpoint searches, so its games take far longer than a policy's.
eval_games: 4
