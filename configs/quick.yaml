# The default recipe: a good player in about five minutes.
# Every key that is left out has its default, which docs/training.md lists.
game: throne
max_minutes: 4.5
