# Learn from recorded games: trono train imitate records=FILE
# The game and its rules are those of the records.
algorithm: Imitation
max_minutes: 2
eval_games: 100

optimizer: muon
learning_rate: 5.0e-3
learning_rate_final_scale: 0.01
# The same games come round many times, and each has only one result.
weight_decay: 0.1
