import pickle
from pathlib import Path

import numpy as np
import pytest

from trono.agents import load_agent
from trono.arena import match
from trono.envs import load_game, registry
from trono.runtime import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def pyspiel(package, monkeypatch):
    package("pyspiel")
    monkeypatch.setattr(registry, "_remembered", {})
    from trono.envs import open_spiel

    return open_spiel.pyspiel


@pytest.mark.parametrize(
    ("plug_in", "name"),
    [
        (None, "trono_throne(max_turns=16,counterattack=True,on_limit=draw)"),
        (None, "trono_chess"),
        ("pig.py:Pig", "trono_pig(goal=20)"),
        ("connect_four.py:ConnectFour", "trono_connect_four"),
    ],
)
def test_random_sim_test_passes(pyspiel, plug_in, name):
    if plug_in:
        load_game(f"py:{EXAMPLES / plug_in}")
    theirs = pyspiel.load_game(name)
    pyspiel.random_sim_test(theirs, num_sims=1, serialize=True, verbose=False)
    state = theirs.new_initial_state()
    assert state.legal_actions() == state.position.legal_indices()
    assert np.array_equal(state.observation_tensor(0), state.position.observation().ravel())


def test_parameters_are_the_rules(pyspiel):
    game = pyspiel.load_game("trono_throne", {"max_turns": 2, "on_limit": "draw"})
    state = pickle.loads(pickle.dumps(game)).new_initial_state()
    assert state.position.game == load_game(max_turns=2, on_limit="draw")
    assert game.max_game_length() == 12
    with pytest.raises(InputError, match="max_turns must be"):
        pyspiel.load_game("trono_throne(max_turns=0)")


def test_a_fight_is_a_chance_node_with_exact_odds(pyspiel, throne):
    from trono.envs.open_spiel import state_of

    position = throne.parse("8/8/8/4q3/4K3/8/8/8 b 1 - - - 2")
    state = state_of(position)
    assert state.current_player() == 1
    assert np.array_equal(state.observation_tensor(0), position.observation("white").ravel())
    state.apply_action(state.string_to_action("e5xe4"))
    assert state.is_chance_node()
    found = {state.action_to_string(a): (p, state.child(a).returns()) for a, p in state.chance_outcomes()}
    assert found == {"rolled 1, 1": (26 / 36, [0, 0]), "rolled 3, 1": (10 / 36, [-1, 1])}
    assert state.position == position
    assert str(pickle.loads(pickle.dumps(state))) == f"{position} rolling for e5xe4"


def test_states_from_other_positions_have_other_information(pyspiel, throne):
    from trono.envs.open_spiel import state_of

    states = [state_of(throne.start()), state_of(throne.start().play("hold"))]
    assert len({state.information_state_string(0) for state in states}) == 2
    assert states[0].get_game().observation_tensor_layout() == pyspiel.TensorLayout.HWC


@pytest.mark.parametrize("bot", ["Mcts", "HeuristicMcts"])
def test_open_spiels_search_is_an_agent(pyspiel, bot):
    name = f"py(timeout=none):{EXAMPLES / 'open_spiel_mcts.py'}:{bot}"
    game = load_game(max_turns=2)
    assert match(name, "random", game=game, games=2).score_as_black == 1
    # Black wins so short a game whatever it does, but White must find the one step that does not lose.
    whites_last = game.parse("8/4K3/8/8/8/8/8/8 w 1 - - - 1")
    assert [load_agent(name, game, seed).choose(whites_last) for seed in range(3)] == ["e7-e8"] * 3
