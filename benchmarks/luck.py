"""Measures what a judge gains, and checks intervals and the SPRT with a good and a useless one.

Coverage and error rates come from one large pool of real games for each judge. Each trial draws pairs
from the pool with replacement, so its raw score is the truth. Everything runs on one thread.
"""

import argparse
import math
import time

import numpy as np
import torch

from trono.agents.baselines import RandomAgent
from trono.arena import MatchResult, Sprt, match
from trono.arena.games.dice import hashed
from trono.arena.stats.elo import ELO
from trono.arena.stats.luck import without_luck_in_turn
from trono.arena.stats.pairs import Z95, half_points, own_luck
from trono.envs import load_game

CHAMPION = "champion-v1"


class Useless(RandomAgent):
    """Gives each state an arbitrary value."""

    def values(self, states):
        weights = hashed(np.zeros(self.game.width), np.arange(self.game.width))
        return hashed(states @ weights, np.zeros(len(states))) / 2.0**63


def timed(*agents, **settings):
    start = time.process_time()
    result = match(*agents, **settings)
    return (result.high - result.low) ** 2, time.process_time() - start


def measure_worth(name, a, b, judge, games, seeds):
    """From the widths of the intervals that a user sees, and the processor time of the whole call."""
    raw, judged = (
        np.array([timed(a, b, games=games, seed=seed, judge=chosen) for seed in seeds])
        for chosen in (None, judge)
    )
    worths, (worth, speed) = raw[:, 0] / judged[:, 0], raw.mean(0) / judged.mean(0)
    spread = f"{worths.min():.1f} to {worths.max():.1f}"
    print(f"| {name} | {worth:.1f} | {spread} | {1 / speed:.1f}x | {1 / speed / worth:.0%} |", flush=True)


def centred(pool):
    """The pool's pairs. Luck has a mean of zero in the game, so it must in a pool that stands for it."""
    pairs = pool.pairs.copy()
    pairs["luck"] -= pairs["luck"].mean(0, dtype=np.float64)
    return pairs


def coverage(rng, pool, games, trials):
    pairs, means, covered = centred(pool), pool.raw_scores.mean(0), []
    elo = ELO * np.log(means / (1 - means)).mean()
    for _ in range(trials):
        drawn = rng.choice(pairs, games // 2)
        drawn["digest"] = np.arange(len(drawn))  # a pair that is drawn twice is no repeat
        facts = MatchResult(pool.game, pool.a, pool.b, drawn).to_json()
        covered.append(
            (facts["low"] <= pool.raw_score <= facts["high"], facts["elo_low"] <= elo <= facts["elo_high"])
        )
    return np.mean(covered, 0)


def sprt_errors(rng, pool, truth, trials):
    """The hypotheses are 10 Elo apart, as by default, and the true one is the pool's score."""
    pairs, elo, found = centred(pool), ELO * math.log(pool.raw_score / (1 - pool.raw_score)), []
    test = Sprt(elo, elo + 10) if truth == "H0" else Sprt(elo - 10, elo)
    for _ in range(trials):
        drawn, verdict = pairs[:0], None
        while not (verdict and verdict.accepted):
            drawn = np.append(drawn, rng.choice(pairs, max(len(drawn), 500)))
            verdict = test.judge(without_luck_in_turn(half_points(drawn) / 2, own_luck(drawn)).mean(1))
        found.append((verdict.accepted != truth, 2 * verdict.pairs))
    return np.mean(found, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs=2, metavar="RUN", help="two runs of plain PPO")
    parser.add_argument("--games", type=int, default=4000, help="in each timed match")
    parser.add_argument("--seeds", type=int, default=5, help="timed matches of each kind")
    parser.add_argument("--pool", type=int, default=40_000, help="games in each pool")
    parser.add_argument("--only", choices=["worth", "good", "useless"])
    parser.add_argument("--trials", type=int, default=2000)
    arguments = parser.parse_args()
    (one, other), trials = arguments.runs, arguments.trials
    torch.set_num_threads(1)
    match(CHAMPION, one, games=200, judge=CHAMPION)  # loads the kernels
    match("greedy", "random", games=2)

    if arguments.only in (None, "worth"):
        print(
            "| match | a game is worth | by seed | time a game | time for the same interval |\n"
            + "| --- " * 5
            + "|"
        )
        for name, *agents in [
            ("champion against greedy", CHAMPION, "greedy", CHAMPION),
            ("two runs, judged by one", one, other, one),
            ("champion against a run", CHAMPION, one, CHAMPION),
        ]:
            measure_worth(name, *agents, arguments.games, range(arguments.seeds))
    for name, judge in [("good", CHAMPION), ("useless", Useless(load_game()))]:
        if arguments.only not in (None, name):
            continue
        pool = match(CHAMPION, "greedy", games=arguments.pool, judge=judge, seed=100)
        rng = np.random.default_rng(0)
        luck = own_luck(pool.pairs)[..., 0].mean(1)
        print(f"\nThe {name} judge: a game is worth {1 / pool.noise:.2f}.")
        print(f"  The mean luck of a game: {luck.mean():+.4f} ± {Z95 * luck.std() / len(luck) ** 0.5:.4f}")
        for games in (40, 200, 1000):
            score, elo = coverage(rng, pool, games, trials)
            print(
                f"  {games} games: intervals cover the score in {score:.1%}, and Elo in {elo:.1%}", flush=True
            )
        for truth in ("H0", "H1"):
            wrong, games = sprt_errors(rng, pool, truth, trials)
            print(
                f"  SPRT with {truth} true: {wrong:.1%} wrong, in {games:,.0f} games on average", flush=True
            )


if __name__ == "__main__":
    main()
