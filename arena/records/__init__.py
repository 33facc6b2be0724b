"""Recorded games: their format, their files and their replay."""
