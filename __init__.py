"""Trono: train, rate and export self-play agents for Throne and chess."""
