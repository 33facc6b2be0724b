"""The methods, each in a file of its own, and the replay buffer that some of them share."""
