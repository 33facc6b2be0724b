# A short recipe for the study of the rules in docs/sweeps.md. Smaller minibatches suit so few steps.
total_timesteps: 3_000_000
checkpoint_interval: 3_000_000
curriculum_timesteps: 1_200_000
num_envs: 512
n_steps: 32
batch_size: 2048
ent_coef: 0.04
league_share: 0
