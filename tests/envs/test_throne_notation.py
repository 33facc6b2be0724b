import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trono.envs import load_game
from trono.runtime import InputError

EMPTY, DUEL = "8/8/8/8/8/8/8/8", "4k3/p3n3/4K3/8/8/8/P7/8"


def test_the_fields(throne):
    position = throne.parse(f"{DUEL} w 1 QPPr b xe7 21")
    assert [position.piece_at(square) for square in ("e8", "e6", "a2", "a1")] == ["k", "K", "P", None]
    assert (position.mover, position.player, position.actions_left) == ("white", "black", 1)
    assert (position.graveyard("white"), position.graveyard("black")) == ("QPP", "r")
    assert (position.reserve("white"), position.reserve("black")) == ("RRBBNNPPPPP", "qrbbnppppppp")
    assert (position.holding, position.pending, position.turn) == (("black",), "xe7", 21)


def test_an_entering_piece_has_left_the_reserve(throne):
    assert throne.parse(f"{EMPTY} b 0 - - @n 2").reserve("black").count("n") == 1


def test_extra_spaces_and_any_order_of_the_dead_are_read_but_not_written(throne):
    assert str(throne.start()) == f"{EMPTY} w 3 - - - 1"
    assert str(throne.parse(f"  {EMPTY}  b 2  pPkNQ wb - 4 \r\n")) == f"{EMPTY} b 2 QNPkp wb - 4"


def test_a_position_need_not_be_reachable(throne):
    assert throne.parse("PPPPPPPP/8/8/8/8/8/8/pppppppp w 3 kq wb - 1").outcome is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{EMPTY} w 3 - - -", "7 fields"),
        ("8/8/8/8/8/8/8 w 3 - - - 1", "8 ranks"),
        ("8/8/8/8/8/8/8/7 w 3 - - - 1", "rank 1 has 7 squares"),
        ("8P/8/8/8/8/8/8/8 w 3 - - - 1", "rank 8 has 9 squares"),
        ("8/8/8/8/8/8/8/7X w 3 - - - 1", "'X', which is no piece"),
        (f"{EMPTY} x 3 - - - 1", "whose turn"),
        (f"{EMPTY} w 4 - - - 1", "actions left"),
        (f"{EMPTY} w 0 - - - 1", "0 only with a choice"),
        (f"{EMPTY} w 3 X - - 1", "graveyards hold 'X'"),
        (f"{EMPTY} w 3 - bw - 1", "holding"),
        (f"{EMPTY} w 2 - - xe9 1", "pending choice must be"),
        (f"{EMPTY} w 3 - - - 0", "turn must be from 1"),
        (f"{EMPTY} b 3 - - - 102", "turn must be from 1 to 101"),
        (f"{EMPTY} b 3 - - - 1", "odd turns"),
        (f"{EMPTY} w 3 - - - 2", "odd turns"),
        ("KK6/8/8/8/8/8/8/8 w 3 - - - 1", "too many K"),
        ("n7/8/8/8/8/8/8/8 w 3 nn - - 1", "too many n"),
        (f"{EMPTY} w 2 RR - @R 1", "too many R"),
        (f"{EMPTY} w 2 - - @Q 1", "two empty home squares"),
        ("8/8/8/8/8/8/8/1p6 w 2 - - @N 1", "two empty home squares"),
        ("8/4n3/4K3/8/8/8/8/8 w 2 - - xe7 1", "pawn on another square"),
        ("8/4p3/4K3/8/8/8/8/8 w 2 - - xe7 1", "pawn on another square"),
        (f"{EMPTY} w 3 - - @N 1", "three actions left"),
        (f"{DUEL} w 3 - - xe7 1", "three actions left"),
        (f"{EMPTY} w 2 K - @N 1", "finished game"),
        (f"{DUEL} w 2 - - xe7 101", "finished game"),
        (f"{EMPTY} w 2 - - @n 1", "not the mover's"),
        (f"{DUEL} w 2 - - xd4 1", "no piece"),
        (f"{DUEL} w 2 - - xe8 1", "a king"),
        (f"{DUEL} w 2 - - xa2 1", "one of the mover's"),
        (None, "text"),
    ],
)
def test_an_invalid_position_is_refused_with_its_cause(throne, text, cause):
    with pytest.raises(InputError, match=cause):
        throne.parse(text)


@settings(max_examples=300)
@given(st.integers(0, 45), st.integers(0, 3), st.text("KkPpNn@x-/ 0189wbe٣²\0", max_size=3))
def test_a_damaged_position_is_refused_or_read_back(place, length, damage):
    game, text = load_game("throne"), f"{DUEL} w 1 QPPr b xe7 21"
    try:
        position = game.parse(text[:place] + damage + text[place + length :])
    except InputError:
        return
    assert game.parse(str(position)) == position
    assert bool(position.legal_actions()) != bool(position.outcome)
