# AlphaZero with a Gumbel search of a few simulations. docs/alphazero.md lists the keys and their defaults.
algorithm: AlphaZero
game: throne
max_minutes: 4.5

# A run of minutes gains more from many games than from deep searches, or from seeing a position twice.
simulations: 4
replay_ratio: 1
curriculum_timesteps: 3_000_000

# Many games and few steps, since each step has fixed costs, which an actor pays again.
num_envs: 1024
n_steps: 8
