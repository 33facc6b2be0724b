"""Compares a bundle's rules with Python's, on random steps and perft counts, under each rule option.

python scripts/check_wasm_rules.py [--steps 100000] [--game NAME]
"""

import argparse
import base64
import collections
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from trono.envs import load_game
from trono.envs.options import PiecesOption
from trono.frontends.export.modules import RULES_FILE, rules_module
from trono.frontends.export.package import scripts

TOLD = 5000  # steps whose words for people are compared too
PERFTS = {
    "throne": [
        ("8/8/8/8/8/8/8/8 w 3 - - - 1", 6),
        ("3qr2k/3p1n1p/4K3/3Q1N2/8/2B5/4P3/8 w 3 NPn b - 1", 4),
    ],
    "chess": [
        ("rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1", 4),
        ("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1", 3),
        ("r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 4),
    ],
}


def another_value(option):
    if isinstance(option, PiecesOption):
        return "KQRBNNPP"
    if isinstance(option.values, range):
        return 30
    return next(value for value in option.values if value != option.default)


def variants(game):
    """The usual rules, each option changed alone, and all changed together."""
    changes = {name: another_value(option) for name, option in game.options.items()}
    return [{}, *({name: value} for name, value in changes.items()), *[changes] * (len(changes) > 1)]


def write_rules(game, folder):
    for name, content in (scripts(game, "tree") | {RULES_FILE: rules_module(game)}).items():
        (folder / name).write_bytes(content)


def perft(game, text, depth):
    states = game.parse(text).state[None]
    for _ in range(depth):
        rows, slots = np.nonzero((actions := game.legal(states).actions) >= 0)
        states = game.transitions(states[rows], actions[rows, slots], check=False).states
    return len(states)


def rows_of(texts):
    return np.array([np.frombuffer(base64.b64decode(text), np.int16) for text in texts])


def differences(game, steps):
    """The name of each field in which Python differs, once for each step."""
    before = rows_of(step["before"] for step in steps)
    actions = np.array(
        [game.action_index(state, step["action"]) for state, step in zip(before, steps, strict=True)]
    )
    dice = np.array([step["dice"] + [1] * (game.max_dice - len(step["dice"])) for step in steps], np.int8)
    after, legal, wins = game.apply(before, actions, dice), game.legal(before), game.winning_actions(before)
    needed, results = game.dice_needed(before, actions), game.transitions(before, actions)
    starts = np.searchsorted(results.parents, np.arange(len(steps) + 1))

    def row(state):
        return base64.b64encode(state.tobytes()).decode()

    for i, (step, state) in enumerate(zip(steps, before, strict=True)):
        own, reached = slice(*starts[i : i + 2]), game.position(after[i])
        expected = {
            "before": row(after[i - 1] if i and not steps[i - 1]["outcome"] else game.start_state()),
            "legal": [
                game.action_name(state, a) for a in sorted(legal.actions[i, : legal.counts[i]].tolist())
            ],
            "dice": step["dice"][: needed[i]] + [None] * (needed[i] - len(step["dice"])),
            "odds": results.probabilities[own].tolist(),
            "results": list(map(row, results.states[own])),
            "after": row(after[i]),
            "text": str(reached),
            "parsed": row(game.parse_state(str(reached))),
            "outcome": reached.outcome and reached.outcome._asdict(),
        }
        if i < TOLD:
            fight = game.fight_strengths(state, actions[i])
            expected["fight"] = fight and dict(zip(("attack", "defence"), fight, strict=True))
            expected |= {"details": game.describe(state), "spelt": game.spell_action(state, step["action"])}
        yield from (key for key, value in expected.items() if step[key] != value)
        if (step["win"] is None) != (wins[i] < 0):
            yield "win"


def compare(game, folder, count, perfts, rules=None):
    """The differences by field, the endings seen, and the perft counts. JavaScript sets `rules`."""
    job = {"folder": str(folder), "rules": rules or {}, "steps": count, "told": TOLD, "perfts": perfts}
    command, game = ["node", Path(__file__).with_suffix(".mjs")], game.with_rules(rules)
    done = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)
    *steps, counts = map(json.loads, done.stdout.splitlines())
    found = collections.Counter(differences(game, steps))
    found.update("perft" for case, theirs in zip(perfts, counts, strict=True) if perft(game, *case) != theirs)
    return found, collections.Counter(step["outcome"]["reason"] for step in steps if step["outcome"]), counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=100_000, help="under each choice of rules")
    parser.add_argument("--game", nargs="+", default=list(PERFTS), choices=list(PERFTS))
    asked, failed = parser.parse_args(), False
    for game in map(load_game, asked.game):
        with tempfile.TemporaryDirectory() as folder:
            write_rules(game, Path(folder))
            for rules in variants(game):
                found, endings, counts = compare(game, folder, asked.steps, PERFTS[game.name], rules)
                print(
                    f"{game.name} {rules}: {dict(found) or 'no difference'}; {dict(endings)}; perft {counts}",
                    flush=True,
                )
                failed |= bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    main()
