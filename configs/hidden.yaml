# The default recipe for a game that hides information. docs/other-games.md gives the reasons.
game: open_spiel:liars_dice
max_minutes: 4.5
eval_games: 100

network: mlp
network_kwargs:
  net_arch: [128, 128]
learning_rate: 1.0e-3
gae_lambda: 0.95
vf_coef: 1

# Self-play circles round a mixed equilibrium. A pull towards even play damps that, and so does fresh data.
ent_coef: 0.15
ent_coef_final_scale: 0.5
num_envs: 256
batch_size: 1024
