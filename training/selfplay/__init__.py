"""Playing the training games: the collector, rollouts, the league and the curriculum."""
