"""Monte Carlo tree search, with exact chance nodes."""
