"""How often the intervals over seeds hold the truth, for simulated methods of known strength."""

import argparse
import itertools

import numpy as np
from intervals import ADVANTAGE, play_tournament
from scipy.special import expit

from trono.arena.entrant import Entrant
from trono.arena.stats.elo import ELO, fit_elo
from trono.arena.stats.groups import rate_groups
from trono.arena.stats.seeds import cross_play_interval

METHODS = {"a": 100, "b": 40}  # Elo above the anchor
PAIRS = 100


def ratings_covered(rng, seeds, spread):
    """Whether the interval of a method's rating holds it, and that of the difference between two."""
    groups = {name: [f"{name}{seed}" for seed in range(seeds)] for name in METHODS}
    entrants = [Entrant(label, label) for label in ("anchor", *itertools.chain(*groups.values()))]
    strengths = np.append(0, rng.normal(np.repeat(list(METHODS.values()), seeds), spread))
    fit = fit_elo(play_tournament(rng, strengths, PAIRS, shared=0.5), 0)
    ratings, [gap] = rate_groups(groups, entrants, fit)
    rated = np.mean([rating.low <= METHODS[rating.group] <= rating.high for rating in ratings])
    return rated, gap.low <= METHODS[gap.a] - METHODS[gap.b] <= gap.high


def balance_covered(rng, seeds, spread):
    """Each run's White and Black have strengths of their own."""
    truth = expit((ADVANTAGE + spread * 2**0.5 * rng.normal(size=20_000)) / ELO).mean()
    whites, blacks = rng.normal(0, spread, (2, seeds))
    chances = expit((ADVANTAGE + whites[:, None] - blacks) / ELO)
    wins = rng.random((PAIRS, seeds, seeds)) < chances
    one, other = np.triu_indices(seeds, 1)
    pairs = np.mean([wins[:, one, other], wins[:, other, one]], axis=0).ravel()
    low, high = cross_play_interval(wins.mean(0), pairs, pairs)
    return low <= truth <= high


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    rng = np.random.default_rng(asked.seed)
    print("| seeds | their spread, in Elo | a rating | a difference | the balance |")
    print("| --- | --- | --- | --- | --- |")
    for seeds, spread in itertools.product((2, 3, 5), (0, 30, 100)):
        trials = [
            (*ratings_covered(rng, seeds, spread), balance_covered(rng, seeds, spread))
            for _ in range(asked.trials)
        ]
        shares = " | ".join(f"{share:.1%}" for share in np.mean(trials, axis=0))
        print(f"| {seeds} | {spread} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
