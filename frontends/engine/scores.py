"""Scores as `info` lines give them."""

import math

from ...agents.search.lines import Line

MAX_VALUE = 0.999  # keeps a score finite
# The chance of a win is a logistic function of the score. `benchmarks/uci.py wdl --seconds 0.02` fits it.
EVEN_CHANCE_SCORE = 114
WIN_SPREAD = 75


def info(line: Line, with_wdl: bool) -> str:
    score = f"cp {line.score}" if line.moves_to_mate is None else f"mate {line.moves_to_mate}"
    words = [
        f"info depth {line.depth} seldepth {line.selective_depth} multipv {line.rank} score {score}",
        wdl_words(line.score) if with_wdl else "",
        f"nodes {line.nodes} nps {line.nodes / max(line.seconds, 1e-6):.0f} hashfull {line.fullness}",
        f"time {1000 * line.seconds:.0f} pv",
        *line.actions,
    ]
    return " ".join(words)


def centipawns(value: float) -> int:
    """On Elo's scale: at 400, the expected score is ten times the opponent's."""
    value = min(max(value, -MAX_VALUE), MAX_VALUE)
    return round(400 * math.log10((1 + value) / (1 - value)))


def wdl_words(score: int) -> str:
    """Thousandths of wins, draws and losses, in the champion's games against itself."""
    wins, losses = (round(1000 * _win_chance(one)) for one in (score, -score))
    return f"wdl {wins} {1000 - wins - losses} {losses}"


def _win_chance(score: int) -> float:
    return (1 + math.tanh((score - EVEN_CHANCE_SCORE) / (2 * WIN_SPREAD))) / 2
