# Chess from nothing in five minutes: an NNUE that learns from its own alpha-beta search.
game: chess
algorithm: SelfPlayNNUE
max_minutes: 5
learning_rate: 3e-3

# Many games and few steps, since each step has fixed costs, which an actor pays again.
num_envs: 256
n_steps: 16

# Each checkpoint searches, so its games take far longer than a policy's.
eval_games: 4
