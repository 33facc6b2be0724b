"""The changes that turn `quick` into plain PPO, with every key at its default."""

_ADAM = [
    "optimizer=adam",
    "learning_rate=2e-3",
    "learning_rate_final_scale=0.03",
    "ent_coef_final_scale=0.2",
    "gae_lambda=0.85",
    "curriculum_timesteps=2.5e6",
]
PLAIN_PPO = [*_ADAM, "scatter_share=0", "vf_coef=10", "gradient_share=1"]
SCATTERING_PPO = [*_ADAM, "scatter_share=0.5", "vf_coef=50"]
