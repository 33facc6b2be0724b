"""What `trono train --game GAME` learns by default, held against a solver and against OpenSpiel's own bot.

python benchmarks/learning.py [TRIAL]... [--seeds 0 1 2] [--keys KEY=VALUE ...] [--out FOLDER]

It needs the `bench` extra. Runs and results stay in the folder, so a second call goes on where one stopped.
"""

import argparse
import json
import multiprocessing
from pathlib import Path

import machine
import numpy as np
import perfect_connect_four as perfect
import pyspiel
import torch
from scipy import stats

from trono.agents import Agent, load_agent
from trono.arena import match
from trono.training import train

SEARCH = "search(nodes=200):"
ROLLOUTS = 1000
UCT = 2.0  # the constant of OpenSpiel's own examples


class OpenSpielMcts(Agent):
    """OpenSpiel's C++ `MCTSBot`, with one random rollout a leaf and its solver on."""

    def act(self, states, game_ids=None):
        seed = int(self.rng.integers(2**31))
        evaluator = pyspiel.RandomRolloutEvaluator(1, seed)
        bot = pyspiel.MCTSBot(self.game.source, evaluator, UCT, ROLLOUTS, 1000, True, seed, False)
        return np.array([bot.step(self.game.state_of(state)) for state in states])


def solved_states(game, histories):
    states = game.start_states(len(histories))
    for ply in range(max(map(len, histories))):
        rows = [row for row, history in enumerate(histories) if len(history) > ply]
        states[rows] = game.apply(states[rows], [histories[row][ply] for row in rows])
    return states


def against_solver(run, asked):
    histories, keeps = perfect.solved_positions(asked.positions)
    states = solved_states(load_agent(run).game, histories)
    top = perfect.accuracy(load_agent(f"top:{run}").act(states), keeps)
    searched = perfect.accuracy(load_agent(f"{SEARCH}{run}").act(states), keeps)
    return {"top move": top, "200 nodes": searched}


def against_mcts(run, asked):
    bot = OpenSpielMcts(load_agent(run).game)
    result = match(f"{SEARCH}{run}", bot, games=asked.games, workers=multiprocessing.cpu_count())
    return {"200 nodes against MCTSBot": result.score}


def against_random(run, asked):
    return {"against random": match(run, "random", games=10 * asked.games).score}


#: A game, its measure, and the targets.
TRIALS = {
    "connect_four": (
        f"py:{Path(__file__).parents[1]}/examples/connect_four.py:ConnectFour",
        against_solver,
        {"top move": 0.85, "200 nodes": 0.9},
    ),
    "open_spiel_connect_four": ("open_spiel:connect_four", against_solver, {"top move": 0.8}),
    "othello": ("open_spiel:othello", against_mcts, {"200 nodes against MCTSBot": 0.75}),
    "hex": ("open_spiel:hex(board_size=7)", against_mcts, {"200 nodes against MCTSBot": 0.75}),
    "backgammon": ("open_spiel:backgammon", against_random, {"against random": 0.97}),
}


def result_of(trial, seed, asked):
    game, measure, _ = TRIALS[trial]
    file = asked.out / f"{trial}-{seed}.json"
    if not file.exists():
        keys = [f"game={game}", f"seed={seed}", "eval_games=0", *asked.keys]
        run = train(None, keys, out=asked.out / f"{trial}-{seed}", resume=True)
        with torch.no_grad():
            found = {"steps": run.steps, "seconds": run.seconds} | measure(str(run.path), asked)
        file.write_text(json.dumps(found))
    return json.loads(file.read_text())


def with_interval(scores):
    """Student's, over the seeds."""
    if len(scores) < 2:
        return f"{scores[0]:.1%}"
    margin = stats.t.ppf(0.975, len(scores) - 1) * stats.sem(scores)
    return f"{np.mean(scores):.1%} ({np.mean(scores) - margin:.1%} to {min(np.mean(scores) + margin, 1):.1%})"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help=", ".join(TRIALS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--keys", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--games", type=int, default=100, help="against MCTSBot, for each seed")
    parser.add_argument("--positions", type=int, default=perfect.REPORTED, help="the seed of the solved ones")
    parser.add_argument("--out", type=Path, default=Path("checkpoints/learning"))
    asked = parser.parse_args()
    print(f"On {machine.processor()}.\n")
    print("| game | steps | measure | mean (95% interval) | by seed | target |")
    print("| --- | ---: | --- | ---: | --- | ---: |")
    for trial in asked.trials or TRIALS:
        results = [result_of(trial, seed, asked) for seed in asked.seeds]
        steps = np.mean([result["steps"] for result in results])
        for measure, target in TRIALS[trial][2].items():
            scores = [result[measure] for result in results]
            each = ", ".join(f"{score:.1%}" for score in scores)
            print(
                f"| {trial} | {steps:,.0f} | {measure} | {with_interval(scores)} | {each} | {target:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
