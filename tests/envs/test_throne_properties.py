"""Throne's invariants, its certain wins, and all that `throne_v0` and `greedy-v1` have frozen."""

import functools
import hashlib
import random
from collections import Counter

import numpy as np
import pytest

from trono.envs import load_game
from trono.envs.authoring import SQUARE_NAMES, format_board
from trono.runtime import InputError

VARIANTS = [
    {},
    {"on_limit": "draw", "failed_summon": "action"},
    {"sacrifice": "swap"},
    {"convert_range": "adjacent", "knight_turns": False},
    {"counterattack": True},
    {"black_needs_king": True},
    {"white_army": "KBNPP", "black_army": "QRNP"},
]


@pytest.mark.parametrize("rules", VARIANTS)
def test_each_side_always_has_its_army(rules, sample_states):
    game = load_game("throne", **rules)
    states = sample_states(game)
    assert game.legal(states).counts.max() < 100
    for position in map(game.position, states[::4]):
        pieces = [position.piece_at(square) or "" for square in SQUARE_NAMES]
        pieces += [position.graveyard(side) + position.reserve(side) for side in ("white", "black")]
        pieces += [position.pending[1]] if (position.pending or "").startswith("@") else []
        assert Counter("".join(pieces)) == Counter(
            game.rules["white_army"] + game.rules["black_army"].lower()
        )


def test_the_samples_reach_every_kind_of_action(throne, sample_states):
    actions = throne.legal(sample_states(throne)).actions
    assert set(throne.actions.kinds[actions[actions >= 0]]) == set(range(len(throne.actions.kind_names)))


def test_each_thing_that_the_rules_depend_on_changes_the_observation(throne):
    text = "8/p3n3/4K3/8/8/8/8/8 w 2 - - - 1"
    changes = [(" 2 ", " 1 "), ("p3n", "1p2n"), ("w 2 - - - 1", "b 2 - - - 2"), ("", "")]
    changes += [("2 - -", f"2 {dead} -") for dead in "QRBNPkqrbnp"]
    changes += [("- - 1", f"{holding} - 1") for holding in ("w", "b", "wb")]
    changes += [("- 1", f"{pending} 1") for pending in ("xe7", "@P", "@R", "@N", "@B")]
    positions = [throne.parse(text.replace(*change)) for change in changes]
    positions += [load_game(max_turns=turns).parse(text) for turns in (1, 2, 99, 101, 9_999, 10_000)]
    for side in ("white", "black"):
        assert len({position.observation(side).tobytes() for position in positions}) == len(positions)


def test_black_sees_the_board_mirrored_with_its_own_pieces_first(throne):
    position, plane = throne.parse("8/1n6/8/8/8/8/8/4K3 b 2 PP w - 2"), throne.encoding.names.index
    seen = position.observation()
    assert np.argwhere(seen[..., :13]).tolist() == [[1, 1, plane("own_knight")], [7, 4, plane("enemy_king")]]
    expected = {"is_black": 1, "own_turn": 1, "enemy_holding": 1, "own_holding": 0, "actions_left": 2 / 3}
    expected |= {"enemy_pawn_graveyard": 2 / 8, "own_knight_reserve": 1 / 2, "turns_left_100": 0.99}
    assert all(np.allclose(seen[..., plane(name)], value) for name, value in expected.items())
    assert position.action_index("b7-b6") == throne.start().action_index("b2-b3")


@functools.cache
def wins_with(position, action, side, turn):
    return all(is_won(after, side, turn) for _, after in position.transitions(action))


def is_won(position, side, turn):
    """A plain and-or search: whether `side` wins for certain before `turn` is over."""
    if (outcome := position.outcome) or position.turn != turn:
        return bool(outcome) and outcome.winner == side
    choose = any if position.player == side else all
    return choose(wins_with(position, action, side, turn) for action in position.legal_indices())


def near_the_throne(game, rng):
    squares = rng.sample(["e7", "d8", "f8", "e6", "d7", "f7"], 4)
    squares[1] = rng.choice(["e8", "e8", squares[1]])
    letters = ["K", rng.choice("ppnqk."), rng.choice("ppQn.."), rng.choice("pP....")]
    placed, codes = dict(zip(squares, letters, strict=True)), game.piece_letters
    board = format_board([codes.index(placed.get(square, ".")) for square in SQUARE_NAMES], codes)
    turn = rng.choice([1, 1, 1, 1, 2, 99, 100])
    fields = rng.choice("1223"), rng.choice(["-", "P", "N", "Q"]), rng.choice(["-", "w", "w", "b"])
    pending = rng.choice(["-", "-", "-", f"x{squares[1]}", "@R"])
    try:
        return game.parse(" ".join((board, "bw"[turn % 2], *fields, pending, str(turn))))
    except InputError:
        return near_the_throne(game, rng)


@pytest.mark.parametrize("rules", VARIANTS)
def test_winning_actions_agrees_with_a_plain_search(rules):
    game, rng = load_game("throne", **rules), random.Random(str(rules))
    positions = [near_the_throne(game, rng) for _ in range(50)]
    found = game.winning_actions(np.array([position.state for position in positions]))
    for position, action in zip(positions, found.tolist(), strict=True):
        if action >= 0:
            assert wins_with(position, action, position.player, position.turn), position
        else:
            assert not is_won(position, position.player, position.turn), position
    assert 5 <= (found >= 0).sum() <= 45
    wins_with.cache_clear()


@pytest.mark.parametrize(
    ("text", "rules", "expected"),
    [
        ("4p3/4K3/8/8/8/8/8/8 w 2 - w - 1", {}, "e7xe8"),  # holding, a king cannot lose to a pawn
        ("4p3/4K3/8/8/8/8/8/8 w 2 - - - 1", {}, None),
        ("4p3/p3K3/8/8/8/8/8/8 w 2 - w - 1", {}, None),  # another pawn dies in its place
        ("4p3/p3K3/8/8/8/8/8/8 w 2 - w - 1", {"sacrifice": "swap"}, "e7xe8"),
        ("4q3/4K3/8/8/8/8/8/8 w 2 Q - - 1", {}, "convert:e8"),
    ],
)
def test_certain_wins_through_fights_and_replies(text, rules, expected):
    position = load_game("throne", **rules).parse(text)
    found = position.game.winning_actions(position.state[None])[0]
    assert (position.action_name(found) if found >= 0 else None) == expected


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


# Checkpoints and ratings rest on the next three. A change to any needs a new version, not a new digest.


def test_the_action_table_is_frozen(throne):
    assert all(None not in names for names in throne.actions.names)
    assert (len(throne.actions), digest(throne.actions.names)) == (1225, "f34ee89023f7f4d0")


def test_observations_are_frozen(throne):
    rng, position, seen = random.Random(0), throne.start(), hashlib.sha256()
    while not position.outcome:
        action = position.legal_actions()[int(rng.random() * len(position.legal_indices()))]
        position = position.play(
            action, [1 + int(rng.random() * 6) for _ in range(position.dice_needed(action))]
        )
        for side in ("white", "black"):
            seen.update(position.observation(side).astype("<f4").tobytes())
    assert (throne.encoding.shape, digest(throne.encoding.names, seen.hexdigest())) == (
        (8, 8, 49),
        "8356f5c54638b45d",
    )


def test_greedy_is_frozen(throne):
    states, rng, played = throne.start_states(32), np.random.default_rng(0), []
    while len(states):
        played.append(throne.greedy(states, rng).tolist())
        states = throne.apply(states, played[-1], throne.roll(len(states), rng))
        states = states[~throne.finished(states)]
    assert digest(played) == "da8c1c717357a044"
