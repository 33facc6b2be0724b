"""Getting games played: matches, tournaments, their referee, ladders and opening books."""
