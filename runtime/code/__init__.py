"""The user's own code: its names, the copies that a run keeps, and its way to other processes."""
