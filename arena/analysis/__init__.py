"""What recorded games say: blunders, luck and openings."""
