"""How much an agent of Throne loses in a decision, on positions whose best actions were rolled out.

python benchmarks/rollouts.py rate champion greedy ...   takes seconds
python benchmarks/rollouts.py make                       rolls the set out; a second call goes on

The positions are from the champion's games against itself. After each of a position's best few actions, the
champion plays many games to the end, with the luck of the dice taken out. One half of those games chooses the
best action, and the other half scores it, since the best of some noisy means is too high.
"""

import argparse
import functools
import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from trono.agents import load_agent
from trono.agents.lookahead import action_values
from trono.agents.policy import PolicyAgent
from trono.arena.games.judge import Luck, values_or_results
from trono.envs import Legal
from trono.envs.layout import deciders_sign
from trono.runtime.limits import usable_cores

SET = Path(__file__).with_name("throne-rollouts.jsonl")
BY_POLICY = BY_VALUE = 3  # the actions that are rolled out
SOURCE_GAMES = 2000
Z = 1.96


def draw_positions(player, count, rng):
    """Decisions with a choice, all equally likely, and how many such one side has in a game."""
    game = player.game
    states = game.start_states(SOURCE_GAMES)
    seen = []
    while len(states):
        seen.append(states[game.legal(states).counts > 1])
        states = game.apply(states, player.act(states), game.roll(len(states), rng), check=False)
        states = states[~game.finished(states)]
    seen = np.concatenate(seen)
    return seen[rng.choice(len(seen), count, replace=False)], len(seen) / SOURCE_GAMES / 2


def one_ply_scores(judge, state, actions):
    """For whoever decides: the mean of the judge's values over each action's rolls, from 0 to 1."""
    legal = Legal(actions[None], np.array([len(actions)]))
    values = action_values(judge.game, state[None], legal, functools.partial(values_or_results, judge))
    return (1 + values[0]) / 2


def roll_out(player, judge, state, actions, games, rng):
    """The scores of whoever decides, less their luck, in shape `(len(actions), games)`."""
    game = player.game
    chosen = np.repeat(actions, games)
    states = np.tile(state, (len(chosen), 1))
    numbers = np.arange(len(chosen))
    rewards = np.zeros(len(chosen))
    luck = Luck(judge, len(chosen))
    while len(states):
        after = game.apply(states, chosen, game.roll(len(states), rng), check=False)
        rolled = game.dice_needed(states, chosen, check=False) > 0
        luck.add(numbers[rolled], states[rolled], chosen[rolled], after[rolled])
        is_over = game.finished(after)
        rewards[numbers[is_over]] = game.results(after[is_over])
        states = after[~is_over]
        numbers = numbers[~is_over]
        chosen = player.act(states) if len(states) else chosen
    whites = rewards - 2 * luck.sums()[:, 0]
    return ((1 + deciders_sign(state[None]) * whites) / 2).reshape(len(actions), games)


@functools.cache
def players_of(name):
    torch.set_num_threads(1)
    return load_agent(f"top:{name}"), load_agent(name)


def study(name, games, number, text):
    """A line of the set."""
    player, judge = players_of(name)
    position = judge.game.parse(text)
    state = position.state
    legal = np.array(position.legal_indices())
    guesses = one_ply_scores(judge, state, legal)
    policy = judge.probabilities(state[None])[0, legal]
    slots = np.union1d(np.argsort(-policy)[:BY_POLICY], np.argsort(-guesses)[:BY_VALUE])
    scores = roll_out(player, judge, state, legal[slots], 2 * games, np.random.default_rng([1, number]))
    names = np.array(position.legal_actions())

    def by_name(some, figures):
        return dict(zip(names[some].tolist(), figures.round(4).tolist(), strict=True))

    return {
        "position": text,
        "choosing": by_name(slots, scores[:, :games].mean(1)),
        "scoring": by_name(slots, scores[:, games:].mean(1)),
        "one_ply": by_name(slice(None), guesses),
    }


def make(asked):
    player = load_agent(asked.by)
    states, decisions = draw_positions(player, asked.positions, np.random.default_rng(0))
    header = {"by": asked.by, "games": asked.games, "decisions": round(decisions, 1)}
    if not asked.set.exists():
        asked.set.write_text(json.dumps(header) + "\n")
    stored, *done = map(json.loads, asked.set.read_text().splitlines())
    if stored != header:
        raise SystemExit(f"{asked.set} was made with {stored}; choose another --set")
    texts = [player.game.format_state(state) for state in states[len(done) :]]
    work = functools.partial(study, asked.by, asked.games)
    with ProcessPoolExecutor(usable_cores(), get_context("spawn")) as pool:
        for row in pool.map(work, range(len(done), len(states)), texts):
            with asked.set.open("a") as out:
                out.write(json.dumps(row, separators=(",", ":")) + "\n")


def losses_in(row):
    """By action, beside the chosen best. One that was not rolled out loses what the one-ply values say."""
    best = max(row["choosing"], key=row["choosing"].get)
    rolled = {action: row["scoring"][best] - score for action, score in row["scoring"].items()}
    guesses = row["one_ply"]
    offset = np.mean([loss + guesses[action] for action, loss in rolled.items()])
    return {action: offset - guess for action, guess in guesses.items()} | rolled


def policy_of(agent, states):
    if isinstance(agent, PolicyAgent):
        return agent.probabilities(states)
    return np.eye(len(agent.game.actions), dtype=np.float32)[agent.act(states)]


def rate(asked):
    header, *rows = map(json.loads, asked.set.read_text().splitlines())
    print(f"{len(rows):,} positions, rolled out by {header['by']}. Losses are in points of score.")
    print("| agent | in a decision | 95% interval | in a game | actions that were rolled out |")
    for name in asked.agents:
        with load_agent(name, "throne") as agent:
            positions = [agent.game.parse(row["position"]) for row in rows]
            policies = policy_of(agent, np.array([position.state for position in positions]))
        losses = []
        covered = []
        for row, position, policy in zip(rows, positions, policies, strict=True):
            shares = dict(zip(position.legal_actions(), policy[position.legal_indices()], strict=True))
            losses.append(100 * sum(shares[action] * loss for action, loss in losses_in(row).items()))
            covered.append(sum(shares[action] for action in row["scoring"]))
        mean = np.mean(losses)
        margin = Z * np.std(losses, ddof=1) / np.sqrt(len(losses))
        interval = f"{mean - margin:.3f} to {mean + margin:.3f}"
        in_a_game = mean * header["decisions"]
        print(f"| {name} | {mean:.3f} | {interval} | {in_a_game:.1f} | {np.mean(covered):.0%} |")


def main():
    parts = {"rate": rate, "make": make}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("agents", nargs="*", default=["champion"], help="to rate")
    parser.add_argument("--set", type=Path, default=SET)
    parser.add_argument("--by", default="champion-v2", help="who plays the games of a new set")
    parser.add_argument("--positions", type=int, default=1000)
    parser.add_argument(
        "--games", type=int, default=128, help="after each action, to choose, and again to score"
    )
    asked = parser.parse_args()
    parts[asked.part](asked)


if __name__ == "__main__":
    main()
