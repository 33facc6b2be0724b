"""Stock `MaskablePPO` learns to play White against `random`.

python examples/maskable_ppo.py white.zip
trono match sb3:white.zip random --trust-code
"""

import argparse
import sys

from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import safe_mean

from trono.agents import VsBotVecEnv

# Random play almost never reaches the throne, so from the real start there is no win to learn from.
# The king therefore begins on e7, then on e6, and so on back to its home square.
LESSONS = [f"{'8/' * (8 - rank)}4K3{'/8' * (rank - 1)} w 3 - - - 1" for rank in range(7, 0, -1)]


def train(timesteps: int, seed: int = 0) -> MaskablePPO:
    """Spends half of the steps on the lessons, and half on the real start."""
    env = VsBotVecEnv("throne", num_envs=64, opponent="random", seat="white", seed=seed)
    model = MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=16,
        batch_size=256,
        n_epochs=2,
        learning_rate=2e-3,
        gamma=0.95,  # prefers a quick win
        gae_lambda=0.9,
        ent_coef=0.01,
        seed=seed,
    )
    stages = [(lesson, timesteps // (2 * len(LESSONS))) for lesson in LESSONS]
    for position, steps in [*stages, (str(env.game.start()), timesteps // 2)]:
        env.set_options({"position": position})  # for the reset with which `learn` begins
        model.learn(steps)
        rewards = [episode["r"] for episode in model.ep_info_buffer]
        print(f"{position}: mean reward {safe_mean(rewards):+.2f}", file=sys.stderr)
    env.close()
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", help="the zip file to write")
    parser.add_argument("--timesteps", type=int, default=120_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    train(arguments.timesteps, arguments.seed).save(arguments.out)
