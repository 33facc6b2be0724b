"""The default run on Liar's Dice, by OpenSpiel's exact exploitability: python benchmarks/liars_dice.py

Each checkpoint is exported to a table of information states, and OpenSpiel computes the best responses.
Further arguments are keys of the config.
"""

import argparse
import tempfile
from pathlib import Path

import machine
import numpy as np
import pyspiel
from open_spiel.python import policy

from trono.agents import load_agent
from trono.agents.storage.run_folder import RunFolder
from trono.training import train

TARGET = 0.2


def exploitability(agent, table):
    """The mean of what a best response wins against each side. A perfect player has 0."""
    observations = np.array([state.information_state_tensor() for state in table.states], np.float32)
    probabilities, _ = agent.evaluate(observations[:, None, None], table.legal_actions_mask)
    table.action_probability_array = probabilities / probabilities.sum(1, keepdims=True, dtype=float)
    return pyspiel.exploitability(table.game, policy.python_policy_to_pyspiel_policy(table))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--game", default="liars_dice")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    asked = parser.parse_args()
    table = policy.TabularPolicy(pyspiel.load_game(asked.game))
    even = pyspiel.exploitability(table.game, policy.python_policy_to_pyspiel_policy(table))
    print(f"On {machine.processor()}. Even play has {even:.3f}, and the target is {TARGET}.\n")
    print("| seed | minutes | steps | exploitability at each checkpoint |\n| ---: | ---: | ---: | --- |")
    for seed in asked.seeds:
        with tempfile.TemporaryDirectory() as folder:
            keys = [f"game=open_spiel:{asked.game}", f"seed={seed}", "eval_games=0", *asked.keys]
            run = train(None, keys, out=Path(folder, "run"))
            agents = (load_agent(f"{run.path}@{step}") for step in RunFolder(run.path).steps())
            curve = ", ".join(f"{exploitability(agent, table):.3f}" for agent in agents)
        print(f"| {seed} | {run.seconds / 60:.1f} | {run.steps:,} | {curve} |", flush=True)


if __name__ == "__main__":
    main()
