# A short recipe for the study of the rules in docs/sweeps.md. Smaller minibatches suit so few steps.
total_timesteps: 3_000_000
checkpoint_interval: 3_000_000
curriculum_timesteps: 1_200_000
num_envs: 512
n_steps: 32
gae_lambda: 0.92
network_kwargs:
  net_arch: [256, 128, 128]
ent_coef: 0.04
