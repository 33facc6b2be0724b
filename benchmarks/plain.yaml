# Plain PPO, with every key at its default.
game: throne
