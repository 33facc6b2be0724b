# The default recipe for a game of OpenSpiel's with perfect information.
game: open_spiel:othello
max_minutes: 4.5
eval_games: 100

network: mlp
learning_rate: 1.0e-3
# Without dice, self-play would soon repeat a few lines.
ent_coef: 0.1
