# The first edition of `quick`: PPO with every key at its default. It stays, so that its runs can go on.
game: throne
max_minutes: 4.5
