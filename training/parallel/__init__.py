"""Many learners: how many, starting them, and their exchange."""
