# The baseline for papers: plain PPO self-play, with training starts to get out of the stall, and nothing more.
# It counts steps, pins every key, and will never be retuned.
format: 1
game: throne
rules:
  max_turns: 100
  on_limit: black
  failed_summon: turn
  sacrifice: stay
  convert_range: any
  knight_turns: true
  counterattack: false
  black_needs_king: false
  white_army: KQRRBBNNPPPPPPPP
  black_army: KQRRBBNNPPPPPPPP
seed: 0
device: cpu
precision: float32
learners: 1
actors: 0
threads: 2

total_timesteps: 20_000_000
max_minutes: null
checkpoint_interval: 2_000_000
eval_games: 400

algorithm: SelfPlayPPO
network: mlp
network_kwargs:
  net_arch: [256, 256]
init: null

num_envs: 512
n_steps: 32
batch_size: 1024
n_epochs: 1
learning_rate: 1.0e-3
learning_rate_final_scale: 1.0
optimizer: adam
weight_decay: 0.0
adam_betas: [0.9, 0.99]
adam_epsilon: 1.0e-6
momentum: null
gamma: 1.0
gae_lambda: 0.9
clip_range: 0.2
clip_range_vf: null
normalize_advantage: true
ent_coef: 0.02
ent_coef_final_scale: 1.0
vf_coef: 1.0
max_grad_norm: 1.0
ema: null
target_kl: null

# The cure for the stall.
start_share: 0.5
curriculum_timesteps: 2_500_000

# All off.
train_mode: false
average_dice: false
heuristic_weight: 0.0
gradient_share: 1.0
random_starts: 0.0
random_plies: null
symmetries: false
scatter_share: 0.0
scatter_league: false
scatter_ageing: 0.0
league_share: 0.0
league_size: 0
league_interval: 2_000_000
league_timesteps: null
league_start: 0.0
opponents: []
learner_side: both
