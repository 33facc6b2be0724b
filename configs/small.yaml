# A Throne that is small enough to solve, so that an algorithm can be held against the truth.
game: throne
rules:
  white_army: KP
  black_army: Q
  max_turns: 11
max_minutes: 1
