"""The changes that turn `quick` into plain PPO, with every key at its default."""

PLAIN_PPO = ["scatter_share=0", "vf_coef=10", "gradient_share=1"]
