"""All that can be tuned in alpha-beta: which methods it uses, and their margins."""

from typing import NamedTuple

#: What is added to plain iterative deepening. Each can be switched off, to measure what it is worth.
METHODS = (
    "quiescence",
    "table",
    "capture_order",
    "exchanges",
    "history",
    "null_window",
    "aspiration",
    "null_move",
    "reverse_futility",
    "futility",
    "late_move_pruning",
    "reductions",
    "extensions",
    "corrections",
    "mate_search",
)

PLY = 100  # reductions count in hundredths of a ply
MAX_MARGIN = 10_000


class Margins(NamedTuple):
    """Each is an option of `search:`. Scores are on Elo's scale, and `_slope` is for each ply of depth.

    `benchmarks/tune_search.py` tunes them for a network.
    """

    # Aspiration windows.
    aspiration_window: int = 9

    # Reverse futility pruning: how far above beta the evaluation must be.
    reverse_futility_slope: int = 51
    reverse_futility_improving: int = 35  # less, if it has risen since the side's last move

    # Null move pruning: the reduction.
    null_move_base: int = 290
    null_move_slope: int = 43
    null_move_lead: int = 130  # more, for each 100 above beta

    # Futility pruning: the most that a quiet move is taken to gain, and an even trade in quiescence.
    futility_base: int = 43
    futility_slope: int = 45
    quiescence_futility: int = 37

    # Late move pruning: hundredths of a move, to a base and for the square of the depth.
    late_move_base: int = 537
    late_move_square: int = 119
    late_move_improving: int = 52
    history_pruning_slope: int = 2581

    # Static exchange evaluation: what a move may lose.
    exchange_good_capture: int = 62  # and still be tried before the quiet moves
    exchange_quiescence: int = 12
    exchange_capture_slope: int = 80
    exchange_quiet_slope: int = 14

    # Late move reductions.
    reduction_base: int = 68
    reduction_scale: int = 34  # times the logarithms of the depth and of the move's number
    reduction_capture: int = 62  # less
    reduction_pv: int = 106  # less, where the principal variation is or once was
    reduction_check: int = 227  # less
    reduction_history: int = 124  # less, for each 10,000 of history
    reduction_cut_node: int = 274
    reduction_not_improving: int = 59
    reduction_table_capture: int = 115  # where the table's move is a capture
    reduction_cutoffs: int = 44  # where the other moves have mostly been refuted
    deeper_margin: int = 45  # above the best score so far, for a reduced move to earn a ply more

    # Singular extensions.
    singular_slope: int = 40  # in hundredths: how far below the table's score all other moves must stay
    double_extension_margin: int = 6

    # History heuristics.
    history_bonus_slope: int = 728
    history_malus_slope: int = 587
    history_most: int = 2340
    capture_history_weight: int = 17  # in per cent, beside the victim's worth

    # Correction history.
    correction_rate: int = 335
    correction_weight: int = 154  # in per cent

    # In check, quiescence tries so many quiet evasions once it has one that is not mated.
    quiet_evasions: int = 1
    # The per cent of the evaluation that is gone when a draw for lack of progress is due.
    fifty_move_fade: int = 45
