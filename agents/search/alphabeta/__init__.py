"""Alpha-beta search over an NNUE."""
