"""Accuracy on solved positions of Connect Four against CPU time, for Trono and for its peers.

python benchmarks/learning_peers.py [--out FOLDER] [--plot FILE]

Every run has one core. Each peer first gets a search over its settings, judged on other positions than
those that are reported, and then 20 minutes for each of three seeds. Trono has its defaults, and a run of its
own for each budget. It needs the `bench` extra. Results stay in the folder, so a second call goes on where
one stopped.
"""

import argparse
import importlib
import tempfile
import time
from pathlib import Path

import numpy as np
import perfect_connect_four as perfect
from one_core import plot, results, timed_run

PEER_SECONDS = 1200
TRIAL_SECONDS = 300
TRONO_SECONDS = (4, 8, 15, 30, 60, 120, 240)
SEEDS = (0, 1, 2)
POINTS = 20  # on a peer's curve
TARGET = 20

_PGX = {
    "channels": 32, "blocks": 2, "simulations": 8, "games": 128, "batch": 256, "rate": 3e-3, "reuse": 2,
    "random_plies": 10, "mirror": True,
}  # fmt: skip
_OPEN_SPIEL = {
    "kind": "resnet",
    "width": 32,
    "depth": 2,
    "simulations": 25,
    "batch": 128,
    "rate": 1e-3,
    "reuse": 4,
}
#: A peer's module, its first settings, and the changes that are tried, each on top of the best so far.
PEERS = {
    "Pgx with mctx": (
        "peer_pgx",
        _PGX,
        [
            [{"channels": 16}, {"blocks": 1}, {"random_plies": 0}],
            [{"simulations": 16}, {"simulations": 4}],
            [{"rate": 1e-3}, {"rate": 8e-3}],
            [{"reuse": 1}, {"reuse": 4}],
        ],
    ),
    "OpenSpiel's AlphaZero": (
        "peer_open_spiel",
        _OPEN_SPIEL,
        [
            [{"kind": "mlp", "width": 128}],
            [{"simulations": 10}, {"simulations": 60}],
            [{"rate": 3e-3}, {"reuse": 12}],
        ],
    ),
}


def run_peer(module, settings, seed, seconds, positions):
    """CPU seconds and accuracies. Compiling comes before the clock, and measuring stops it."""
    histories, keeps = perfect.solved_positions(positions)
    learner = importlib.import_module(module).Learner(seed, **settings)
    curve, spent = [], 0.0
    while spent < seconds:
        began = time.process_time()
        learner.learn(spent / seconds)
        spent += time.process_time() - began
        if spent >= (len(curve) + 1) * seconds / POINTS:
            curve.append((spent, perfect.accuracy(learner.top_moves(histories), keeps)))
    return curve


def run_trono(seed, seconds, positions):
    import learning

    from trono.agents import load_agent

    histories, keeps = perfect.solved_positions(positions)
    config = {"game": learning.TRIALS["connect_four"][0], "seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        run, spent = timed_run(None, config, seconds, Path(folder))
        agent = load_agent(f"top:{run.path}")
    return [(spent, perfect.accuracy(agent.act(learning.solved_states(agent.game, histories)), keeps))]


def best_settings(folder, module, settings, rounds):
    for changes in rounds:
        tried = [settings, *(settings | change for change in changes)]
        curves = results(folder, [(run_peer, module, one, 9, TRIAL_SECONDS, perfect.TUNING) for one in tried])
        scores = [np.mean([accuracy for _, accuracy in curve[-2:]]) for curve in curves]
        for change, score in zip([{}, *changes], scores, strict=True):
            print(f"{module}, {change or 'as it stands'}: {score:.1%}", flush=True)
        settings = tried[np.argmax(scores)]
    return settings


def main():
    import machine

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("checkpoints/learning-peers"))
    parser.add_argument("--plot", type=Path, default=Path("learning.png"))
    asked = parser.parse_args()
    asked.out.mkdir(parents=True, exist_ok=True)
    print(f"On {machine.processor()}.")
    for positions in (perfect.REPORTED, perfect.TUNING):
        perfect.solved_positions(positions)

    chosen = {name: best_settings(asked.out, *peer) for name, peer in PEERS.items()}
    jobs = [
        (run_peer, PEERS[name][0], chosen[name], seed, PEER_SECONDS, perfect.REPORTED)
        for name in PEERS
        for seed in SEEDS
    ]
    peers = np.reshape(
        [curve[-POINTS:] for curve in results(asked.out, jobs)], (len(PEERS), len(SEEDS), POINTS, 2)
    )
    jobs = [(run_trono, seed, seconds, perfect.REPORTED) for seed in SEEDS for seconds in TRONO_SECONDS]
    ours = np.reshape(results(asked.out, jobs), (len(SEEDS), len(TRONO_SECONDS), 2))
    curves = {"Trono": ours} | dict(zip(PEERS, peers, strict=True))
    in_percent = {name: runs * (1, 100) for name, runs in curves.items()}
    plot(in_percent, asked.plot, ylabel="Top move keeps the result (%)")

    seconds, accuracies = ours.mean(0).T
    print("Trono:", ", ".join(f"{accuracy:.1%} in {spent:.0f} s" for spent, accuracy in ours.mean(0)))
    for name, runs in zip(PEERS, peers, strict=True):
        reached = runs[:, -1, 1]
        needed = np.exp(
            np.interp(reached.mean(), np.maximum.accumulate(accuracies), np.log(seconds), right=np.nan)
        )
        print(f"{name}, with {chosen[name]}: {reached.mean():.1%} (by seed: {reached.round(3).tolist()})")
        print(
            f"Trono gets there in {needed:.0f} s or less: 1/{PEER_SECONDS / needed:.0f} (target: 1/{TARGET})"
        )


if __name__ == "__main__":
    main()
