"""Each rule, ruling, ending and option of docs/throne.md: set a position, play named actions, and assert."""

import pytest

from trono.envs import Outcome, load_game
from trono.envs.authoring import SQUARE_NAMES, format_board
from trono.runtime import IllegalActionError, InputError

ALL_WHITE = "KQRRBBNNPPPPPPPP"


def setup(pieces="", left=3, dead="-", holding="-", pending="-", turn=1, **rules):
    """A position from pieces such as `"Ke1 pe7"`. Odd turns are White's."""
    placed, letters = {piece[1:]: piece[0] for piece in pieces.split()}, ".KQRBNPkqrbnp"
    board = format_board([letters.index(placed.get(square, ".")) for square in SQUARE_NAMES], letters)
    return load_game("throne", **rules).parse(
        f"{board} {'bw'[turn % 2]} {left} {dead} {holding} {pending} {turn}"
    )


def play(position, *steps):
    """Plays steps such as `"e6xe7 5 2"`: an action, then its dice."""
    for action, *dice in map(str.split, steps):
        position = position.play(action, map(int, dice))
    return position


def legal(position, start=""):
    return sorted(action for action in position.legal_actions() if action.startswith(start))


def margin(position, action):
    """The least that the attacker's die must exceed the defender's by, for the fight to be won."""
    for lead in range(-5, 6):
        after = position.play(action, (1 + max(lead, 0), 1 + max(-lead, 0)))
        if after.pending or not after.piece_at(action[-2:]):
            return lead
    return None


# The start, and a turn.


def test_the_start(throne):
    start = throne.start()
    assert start == setup()
    assert (start.player, start.turn, start.outcome) == ("white", 1, None)
    assert (start.reserve("white"), start.reserve("black")) == (ALL_WHITE, ALL_WHITE.lower())
    assert start.legal_actions() == ["summon", "hold", "regroup"]


def test_a_turn_has_three_actions_with_repeats():
    assert play(setup("Pa2"), "a2-a3", "a3-a4") == setup("Pa4", left=1)
    assert play(setup("Pa2"), "a2-a3", "summon 6", "a3-a4") == setup("Pa4 Ke1", turn=2)


def test_end_needs_a_spent_action_and_hold_and_regroup_need_none():
    assert legal(setup(left=2)) == legal(setup(left=1)) == ["end", "summon"]
    assert play(setup(left=2), "end") == play(setup(left=1), "end") == setup(turn=2)


def test_a_turn_can_have_six_decisions():
    steps = ("summon 1", "place:a2", "summon 2", "place:h1", "summon 3")
    assert play(setup(), *steps) == setup("Pa2 Rh1", left=0, pending="@N")
    assert play(setup(), *steps, "place:g1") == setup("Pa2 Rh1 Ng1", turn=2)


def test_there_is_no_check_and_no_promotion():
    assert play(setup("Pa7 Ke1 qd2"), "a7-a8", "e1-e2") == setup("Pa8 Ke2 qd2", left=1)


# Summoning and entering.


@pytest.mark.parametrize(
    ("die", "letter", "squares"),
    [(1, "P", "a2 b2 c2 d2 e2 f2 g2 h2"), (2, "R", "a1 h1"), (3, "N", "b1 g1"), (4, "B", "c1 f1")],
)
def test_the_die_names_the_piece_and_its_owner_chooses_a_home_for_free(die, letter, squares):
    for turn, homes in ((1, squares), (2, squares.translate(str.maketrans("12", "87")))):
        piece = letter if turn == 1 else letter.lower()
        entering = play(setup("Qd4", turn=turn), f"summon {die}")
        assert entering == setup("Qd4", left=2, pending=f"@{piece}", turn=turn)
        assert legal(entering) == [f"place:{square}" for square in homes.split()]
        assert play(entering, f"place:{homes[-2:]}") == setup(f"Qd4 {piece}{homes[-2:]}", left=2, turn=turn)


def test_with_one_empty_home_the_piece_stands_there_at_once():
    assert play(setup(), "summon 5", "summon 6") == setup("Qd1 Ke1", left=1)
    assert play(setup(turn=2), "summon 5", "summon 6") == setup("qd8 ke8", left=1, turn=2)
    assert play(setup("pa1"), "summon 2") == setup("pa1 Rh1", left=2)


@pytest.mark.parametrize(("pieces", "dead"), [("Ke4", "-"), ("Pe1", "-"), ("pe1", "-"), ("", "Q")])
def test_a_failed_summon_loses_the_turn_or_by_option_one_action(pieces, dead):
    step = "summon 5" if dead == "Q" else "summon 6"
    assert play(setup(pieces, dead=dead), step) == setup(pieces, dead=dead, turn=2)
    cheap = {"dead": dead, "failed_summon": "action"}
    assert play(setup(pieces, **cheap), step) == setup(pieces, left=2, **cheap)


def test_summon_needs_a_reserve_but_no_chance_of_success():
    assert "summon" not in legal(setup("Ke1", dead=ALL_WHITE[1:]))
    hopeless = setup("pe1", dead=ALL_WHITE[1:])
    assert hopeless.transitions("summon") == [(1, setup("pe1", dead=ALL_WHITE[1:], turn=2))]


# Moving.


@pytest.mark.parametrize("letter", "PRBQK")
def test_a_piece_steps_to_an_empty_square_beside_it(letter):
    assert legal(setup(f"{letter}d4"), "d4") == ["d4-c4", "d4-d3", "d4-d5", "d4-e4"]
    assert legal(setup(f"{letter}h4 Ph5 pg4"), "h4-") == ["h4-h3"]


def knight_targets(pieces, **rules):
    return " ".join(action[-2:] for action in legal(setup(f"Nd4 {pieces}", **rules), "d4-"))


def test_a_knight_takes_one_or_two_steps_for_one_action():
    assert knight_targets("") == "b4 c3 c4 c5 d2 d3 d5 d6 e3 e4 e5 f4"  # each once, and not d4
    assert play(setup("Nd4"), "d4-e5") == setup("Ne5", left=2)


def test_a_knight_needs_an_empty_square_on_the_way():
    assert knight_targets("Pd5 pb4") == "c3 c4 c5 d2 d3 e3 e4 e5 f4"
    assert knight_targets("Pd5 pe4") == "b4 c3 c4 c5 d2 d3 e3"


def test_knight_turns_false():
    assert knight_targets("", knight_turns=False) == "b4 c4 d2 d3 d5 d6 e4 f4"


# Fighting.


def test_only_an_enemy_beside_a_piece_can_be_attacked():
    assert legal(setup("Nd4 pd5 pe5 pd2 Pc4 pe4"), "d4x") == ["d4xd5", "d4xe4"]


def test_only_a_higher_attack_kills_and_the_attacker_stays_unharmed():
    position = setup("Bd4 nd5")
    assert play(position, "d4xd5 3 3") == setup("Bd4", left=2, dead="n")
    assert play(position, "d4xd5 3 4") == play(position, "d4xd5 1 6") == setup("Bd4 nd5", left=2)


@pytest.mark.parametrize(
    ("letter", "attack", "defence"),
    [("P", 1, 1), ("R", 2, 5), ("N", 3, 3), ("B", 4, 4), ("Q", 5, 5), ("K", 6, 6)],
)
def test_levels_and_the_rooks_defence(letter, attack, defence):
    assert margin(setup(f"{letter}d4 nd5"), "d4xd5") == 3 - attack + 1
    assert margin(setup(f"Nd4 {letter.lower()}d5"), "d4xd5") == defence - 3 + 1


def test_the_odds_of_a_fight():
    odds = {after.graveyard("black"): odds for odds, after in setup("Bd4 nd5").transitions("d4xd5")}
    assert odds == pytest.approx({"n": 21 / 36, "": 15 / 36})


def test_a_charge_gains_one_for_each_other_action_and_uses_them_all():
    assert [margin(setup("Qd4 kd5", left), "charge:d4xd5") for left in (3, 2)] == [0, 1]
    assert margin(setup("Qd4 kd5"), "d4xd5") == 2
    assert play(setup("Qd4 kd5"), "charge:d4xd5 1 6") == setup("Qd4 kd5", turn=2)


def test_only_a_queen_with_two_actions_charges():
    assert legal(setup("Qd4 kd5", left=1), "charge") == legal(setup("Kd4 kd5"), "charge") == []


def test_counterattack_kills_the_attacker_and_no_pawn_saves_it():
    rules = {"counterattack": True}
    position = setup("Bd4 Pa2 nd5", **rules)
    assert play(position, "d4xd5 3 4") == setup("Bd4 Pa2 nd5", left=2, **rules)
    assert play(position, "d4xd5 3 5") == setup("Pa2 nd5", left=2, dead="B", **rules)
    assert play(setup("Kd4 qd5", **rules), "d4xd5 1 3").outcome == Outcome("black", "regicide")


def test_an_army_is_all_that_a_side_can_summon():
    game = load_game("throne", white_army="pKp", black_army="q")
    assert game == load_game("throne", white_army="KPP", black_army="Q")
    start = game.start()
    assert (start.reserve("white"), start.reserve("black")) == ("KPP", "q")
    odds = {after.reserve("white"): chance for chance, after in start.transitions("summon")}
    assert odds == pytest.approx({"KP": 1 / 6, "PP": 1 / 6, "KPP": 4 / 6})
    with pytest.raises(InputError, match="too many r: there are 1, and that side has 0"):
        game.parse("r7/8/8/8/8/8/8/8 w 3 - - - 1")


def test_pieces_that_a_side_does_not_own_give_it_no_gifts():
    armies = {"white_army": "KN", "black_army": "NP"}
    game = load_game("throne", **armies)
    # Without a bishop nothing revives, and Black has no king to convert with.
    assert not any("revive" in name for name in game.parse("8/8/8/8/8/8/8/4K3 w 3 N - - 1").legal_actions())
    assert not any("convert" in name for name in game.parse("8/8/8/8/8/8/8/1N6 b 3 n - - 2").legal_actions())
    # White has no pawn that could die for its knight.
    after = game.parse("8/8/8/3n4/3N4/8/8/8 b 3 - - - 2").play("d5xd4", (6, 1))
    assert (after.pending, after.graveyard("white")) == (None, "N")


def test_black_needs_king():
    fights = {"d5xd4", "charge:d5xd4"}
    without = set(legal(setup("Kd4 Pe5 qd5", turn=2, black_needs_king=True)))
    assert not fights & without
    assert "d5xe5" in without
    assert fights <= set(legal(setup("Kd4 qd5 ka8", turn=2, black_needs_king=True)))


# The pawn's sacrifice.


def test_the_owner_chooses_out_of_turn_and_then_the_attacker_goes_on():
    choice = play(setup("Ke6 ne7 pa7 ph3"), "e6xe7 6 1")
    assert choice == setup("Ke6 ne7 pa7 ph3", left=2, pending="xe7")
    assert (choice.player, choice.mover) == ("black", "white")
    assert legal(choice) == ["accept", "sacrifice:a7", "sacrifice:h3"]
    assert play(choice, "accept") == setup("Ke6 pa7 ph3", left=2, dead="n")
    assert play(choice, "sacrifice:h3") == setup("Ke6 ne7 pa7", left=2, dead="p")


def test_the_turn_waits_for_a_sacrifice_choice():
    choice = play(setup("qe3 Ne2 Pa2", turn=2), "charge:e3xe2 6 1")
    assert (choice.player, choice.actions_left, choice.turn) == ("white", 0, 2)
    assert play(choice, "sacrifice:a2") == setup("qe3 Ne2", dead="P", turn=3)


def test_a_pawn_is_saved_only_by_another_on_the_board():
    assert play(setup("Ke6 pe7"), "e6xe7 6 1") == setup("Ke6", left=2, dead="p")
    assert legal(play(setup("Ke6 pe7 pa7"), "e6xe7 6 1")) == ["accept", "sacrifice:a7"]


def test_no_pawn_saves_either_king():
    assert play(setup("Ke6 ke7 pa7"), "e6xe7 6 1") == setup("Ke6 pa7", left=2, dead="k")
    assert play(setup("Ke6 ke7 Pa2", turn=2), "e7xe6 6 1").outcome == Outcome("black", "regicide")


def test_sacrifice_swap():
    choice = setup("Ke6 ne7 pa7", left=2, pending="xe7", sacrifice="swap")
    assert play(choice, "sacrifice:a7") == setup("Ke6 na7", left=2, dead="p", sacrifice="swap")


# Reviving and converting.


def test_a_bishop_revives_a_dead_piece_on_an_empty_home():
    position = setup("Bd4 pg1", dead="Nr")
    assert legal(position, "revive") == ["revive:b1"]
    assert play(position, "revive:b1") == setup("Bd4 pg1 Nb1", left=2, dead="r")


def test_without_an_own_bishop_only_the_queen_returns():
    position = setup("bd4", dead="QRBNP")
    assert legal(position, "revive") == ["revive:d1"]
    assert play(position, "revive:d1") == setup("bd4 Qd1", left=2, dead="RBNP")
    assert legal(setup("Pd1", dead="Q"), "revive") == []


def test_the_black_king_can_be_revived():
    assert play(setup("bd4", dead="k", turn=2), "revive:e8") == setup("bd4 ke8", left=2, turn=2)


def test_convert_kills_at_any_distance_and_brings_back_an_own_piece():
    assert play(setup("Ka1 qh8 pa7", dead="Q"), "convert:h8") == setup("Ka1 Qd1 pa7", left=2, dead="q")
    assert play(setup("Ka1 nh8", dead="N"), "convert:h8") == setup("Ka1", left=2, dead="n", pending="@N")


@pytest.mark.parametrize(
    "position",
    [
        {"pieces": "qh8", "dead": "Q"},  # no king
        {"pieces": "Ka1 qh8", "dead": "Rr"},  # no queen in the graveyard
        {"pieces": "Ka1 qh8 Pd1", "dead": "Q"},  # no empty home
        {"pieces": "Ka1 Rh8", "dead": "R"},  # no enemy
        {"pieces": "Ka1 ph8", "dead": "P", "turn": 2},  # the other side's king and graveyard
    ],
)
def test_what_convert_needs(position):
    assert legal(setup(**position), "convert") == []


def test_a_king_cannot_be_converted():
    assert legal(setup("Ka1 kh8", dead="QRBNP"), "convert") == []


def test_the_target_of_a_convert_may_stand_on_the_home_that_it_frees():
    assert play(setup("Ka1 qd1", dead="Q"), "convert:d1") == setup("Ka1 Qd1", left=2, dead="q")


def test_convert_range_adjacent():
    position = setup("Kd4 pd5 pe5 pd6", dead="P", convert_range="adjacent")
    assert legal(position, "convert") == ["convert:d5"]


# Holding and regrouping.


def test_holding_lasts_through_the_opponents_turn_and_the_own_next_one():
    held = play(setup(), "hold")
    assert held == setup(holding="w", turn=2)
    assert play(held, "hold") == setup(holding="wb", turn=3)
    assert play(held, "regroup", "summon 6").holding == ("white",)
    assert play(held, "regroup", "summon 6", "end").holding == ()


def test_holding_adds_one_to_attack_and_defence():
    margins = [margin(setup("Nd4 nd5", holding=holding), "d4xd5") for holding in ("-", "w", "b", "wb")]
    assert margins == [1, 0, 2, 1]
    assert margin(setup("Qd4 kd5", holding="w"), "charge:d4xd5") == -1


def test_holding_covers_later_arrivals_and_renews_without_stacking():
    position = play(setup("qd2"), "hold", "regroup", "hold", "summon 6", "end")
    assert position == setup("qd8 ke8", holding="w", turn=5)
    arrived = play(setup("qd2", holding="w"), "summon 5")
    assert margin(arrived, "d1xd2") == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Ke5 Qa8 Nh4 Bb3 Rf6 Pc7 nd4", "Ke1 Qd1 Ng1 Bc1 Rh1 Pc2 nd4"),
        ("Ng1 Nh4", "Ng1 Nb1"),  # a piece at home stays
        ("Pd2 Pd5", "Pd2 Pc2"),  # a tie goes toward file a
        ("Pb2 Pb3 Pa4", "Pb2 Pa2 Pc2"),  # the own back rank first
        ("Pg2 Pg4 Pf4", "Pg2 Pf2 Ph2"),  # file a first within a rank
        ("Kd1 Qe1", "Ke1 Qd1"),  # all are lifted before any lands
        ("Ke5 pe1", "Ke5 pe1"),  # stranded
        ("Kd1 Qd5 pe1", "Kd1 Qd5 pe1"),  # the stranded king strands the queen
        ("Qd5 Kd1 pe1 Ra4", "Qd5 Kd1 pe1 Ra1"),
        ("Rb5 Rg4 pa1", "Rb5 Rh1 pa1"),  # the earlier rook takes the one home
    ],
)
def test_regroup(before, after):
    def for_black(pieces):
        return " ".join(f"{piece[0].swapcase()}{piece[1]}{9 - int(piece[2])}" for piece in pieces.split())

    assert play(setup(before), "regroup") == setup(after, turn=2)
    assert play(setup(for_black(before), turn=2), "regroup") == setup(for_black(after), turn=3)


# Endings.


def test_the_throne_ends_the_game_at_once_and_the_turn_does_not_pass():
    won = play(setup("Ke7", left=1), "e7-e8")
    assert won == setup("Ke8", left=0)
    assert (won.outcome, won.legal_actions()) == (Outcome("white", "throne"), [])
    assert play(setup("Qe7"), "e7-e8").outcome is None
    assert play(setup("ke2", turn=2), "e2-e1").outcome is None


def test_regicide_needs_no_black_king():
    won = play(setup("Kd4 qd5", turn=2), "charge:d5xd4 1 1")
    assert won == setup("qd5", left=0, dead="K", turn=2)
    assert won.outcome == Outcome("black", "regicide")


def test_the_black_kings_death_ends_nothing():
    assert play(setup("Ke7 ke8"), "e7xe8 2 1").outcome is None


def test_the_last_turn_passes_like_any_other_and_black_wins():
    assert play(setup(turn=99), "hold").outcome is None
    over = play(setup(turn=99), "hold", "hold")
    assert over == setup(holding="wb", turn=101)
    assert over.outcome == Outcome("black", "limit")


def test_max_turns_and_on_limit():
    assert play(setup(max_turns=1), "hold").outcome == Outcome("black", "limit")
    assert play(setup(max_turns=1, on_limit="draw"), "hold").outcome == Outcome(None, "limit")
    assert play(setup(turn=10_000, max_turns=10_000), "hold").turn == 10_001


def test_the_throne_and_regicide_come_before_the_limit():
    assert play(setup("Ke7", left=1, max_turns=1), "e7-e8").outcome.reason == "throne"
    assert setup("Ke8", turn=101).outcome.reason == "throne"
    assert setup(dead="K", turn=101, on_limit="draw").outcome == Outcome("black", "regicide")


# Mistakes.


@pytest.mark.parametrize("action", ["end", "e2-e3", "e2e4", "", 3, -1, 10**6])
def test_an_illegal_action_is_named(action):
    with pytest.raises(IllegalActionError, match=f"illegal action.*{action}"):
        setup().play(action)


def test_nothing_can_be_played_after_the_end():
    with pytest.raises(ValueError, match="the game is over"):
        setup("Ke8").play("hold")


@pytest.mark.parametrize(
    ("action", "dice"),
    [("hold", (1,)), ("d4xd5", (1,)), ("d4xd5", (1, 7))]
    + [("summon", dice) for dice in ((), (1, 2), (0,), (1.0,), (True,), "3", 3)],
)
def test_wrong_dice_are_refused(action, dice):
    with pytest.raises(InputError, match=f"'{action}' takes"):
        setup("Kd4 pd5").play(action, dice)


@pytest.mark.parametrize(
    ("option", "value"),
    [("max_turns", value) for value in (0, 10_001, 2.5, "60", True)]
    + [("on_limit", "white"), ("failed_summon", None), ("sacrifice", 1), ("convert_range", "near")]
    + [("knight_turns", 1), ("counterattack", "true"), ("black_needs_king", 0), ("max_turn", 5)]
    + [("white_army", army) for army in ("QP", "KK", "KX", "K P", "", None, 6)]
    + [("black_army", army) for army in ("", "P" * 9, "rrr")],
)
def test_an_invalid_option_is_named(option, value):
    with pytest.raises(InputError, match=option):
        load_game("throne", **{option: value})
