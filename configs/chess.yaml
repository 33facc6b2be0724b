# Chess from scratch. Plain self-play drowns in draws, so two things lend it a signal, and fade out.
game: chess
max_minutes: 20

# Games that begin with a mate or a material edge in reach.
start_share: 0.5
# Part of each next position's value comes from a count of material, so a capture pays at once.
heuristic_weight: 0.3
curriculum_timesteps: 200_000_000

gamma: 0.99
gae_lambda: 0.8
ent_coef: 0.03
