"""What an NNUE and its alpha-beta search are worth in chess.

python benchmarks/nnue.py material      against the same search, counting only material
python benchmarks/nnue.py methods       an SPRT for each method of the search
python benchmarks/nnue.py networks      one network against another
python benchmarks/nnue.py algorithms    PPO, AlphaZero and NNUE, each trained for the same time on one core
"""

import argparse
import contextlib
import functools
import tempfile
from pathlib import Path

import node_games
import numpy as np
import torch

from trono.agents import load_agent
from trono.agents.search.alphabeta.nnue_agent import NnueAgent
from trono.agents.search.alphabeta.parameters import METHODS
from trono.arena import Sprt, match, rate
from trono.envs import load_game
from trono.networks.nnue import SCALE, Nnue
from trono.training import train

GAME = load_game("chess")
PIECE_VALUES = np.array([100, 300, 320, 500, 900, 0])
RANDOM_PLIES, BALANCED = 6, 60
METHOD_GAMES = 3200  # at most: their interval is about 10 Elo to either side
RECIPES = {
    "chess": {},
    "alphazero": {"game": "chess", "heuristic_weight": 0.25, "gamma": 0.98, "curriculum_timesteps": 10**8},
    "nnue": {},
}


def material():
    """Our search, over a network that is silent but for its linear term."""
    network = Nnue(GAME, width=64, flip=False).requires_grad_(False)
    network.output.zero_()
    network.linear.anywhere[:, 0, 0] = torch.tensor(np.append(PIECE_VALUES, -PIECE_VALUES) / (2 * SCALE))
    agent = NnueAgent(GAME, network)
    agent.label = "material"
    return agent


@functools.cache
def openings(count, seed):
    """Random plies, after which neither side wins material by force."""
    states, rng = GAME.start_states(3 * count + 20), np.random.default_rng(seed)
    for _ in range(RANDOM_PLIES):
        states = GAME.apply(states, GAME.legal(states).sample(rng))
        states = states[~GAME.finished(states)]
    level = np.abs(material().values(states)) < np.tanh(BALANCED / SCALE)
    return list(dict.fromkeys(map(GAME.format_state, states[level])))[:count]


@contextlib.contextmanager
def book(games, seed):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "book.epd")).write_text("\n".join(openings(games // 2, seed)))
        yield path


def play(one, other, games, seed=0, **options):
    with book(games, seed) as path:
        return match(one, other, game=GAME, games=games, openings=path, seed=seed, **options)


def summary(result):
    (low, high), figures = result.interval(), result.to_json()
    return (
        f"{result.score:.1%} ({low:.1%} to {high:.1%}) in {result.games} games, "
        f"+{result.wins} ={result.draws} -{result.losses}, "
        f"{result.elo:+.0f} Elo ({figures['elo_low']:+.0f} to {figures['elo_high']:+.0f})"
    )


def against_material(asked):
    players = [agent.limited(asked.nodes) for agent in (load_agent(asked.agent, GAME), material())]
    result = play(*players, asked.games or 200, asked.seed)
    print(f"Against material, at {asked.nodes} nodes: {summary(result)}")


def methods(asked):
    """Each is taken from the whole search."""
    network = load_agent(asked.agent, GAME).quantized()
    whole = node_games.Player(network, asked.nodes)
    for method in asked.only or METHODS:
        lacking = whole._replace(without=method.split("+"))
        book = node_games.openings(network, asked.seed)
        scores, accepted = node_games.play_match(
            whole, lacking, book, asked.games or METHOD_GAMES, Sprt(0, asked.gain)
        )
        print(f"{method}: {accepted or 'undecided'}, {node_games.elo_words(scores)}", flush=True)


def networks(asked):
    """Both have the same search, at the same nodes."""
    ours, theirs = (load_agent(name, GAME).quantized() for name in (asked.agent, asked.against))
    players = (node_games.Player(network, asked.nodes) for network in (ours, theirs))
    scores, _ = node_games.play_match(*players, node_games.openings(theirs, asked.seed), asked.games or 1000)
    print(node_games.elo_words(scores))


def algorithms(asked):
    """Each then plays with the search that suits it, and the policies also without."""
    shared = {"total_timesteps": 10**12, "max_minutes": asked.minutes, "threads": 1, "eval_games": 0}
    players = []
    for recipe, changes in RECIPES.items():
        run = train(recipe, changes | shared | {"seed": asked.seed}, out=asked.out / recipe, resume=True)
        print(f"{recipe}: {run.steps:,} steps", flush=True)
        players.append(f"{recipe}={run.path}")
        if recipe != "nnue":
            players.append(f"{recipe}-search=search(nodes=400):{run.path}")
    with book(games := asked.games or 40, asked.seed) as path:
        standings = rate([*players, "greedy", "random"], games=games, openings=path, anchor="greedy")
    print(standings)
    for pairing in standings.pairings:
        if pairing.b in ("greedy", "random"):
            print(f"{pairing.a} against {pairing.b}: {pairing.score:.1%}")


def main():
    parts = {"material": against_material, "methods": methods, "networks": networks, "algorithms": algorithms}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--agent", default="champion", help="an NNUE")
    parser.add_argument("--games", type=int)
    parser.add_argument("--nodes", type=int, default=5000, help="for each move")
    parser.add_argument("--gain", type=float, default=10, help="the SPRT's H1, in Elo")
    parser.add_argument("--only", nargs="+", metavar="METHOD", help="A+B is both at once")
    parser.add_argument("--against", default="champion", help="the other network")
    parser.add_argument("--minutes", type=float, default=2, help="for each algorithm")
    parser.add_argument("--out", type=Path, default="checkpoints/chess-algorithms")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    parts[asked.part](asked)


if __name__ == "__main__":
    main()
