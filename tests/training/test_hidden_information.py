"""A game that hides information: its advantages, and that nobody peeks."""

import sys
from pathlib import Path

import numpy as np
import pytest

from trono.agents import Agent, VsBotVecEnv, load_agent
from trono.arena import analyse, match
from trono.envs import load_game
from trono.envs.layout import HEADER, PLAYER
from trono.runtime import AgentError, InputError
from trono.training import AlphaZero, Rollout, SelfPlayPPO
from trono.training.algorithms.ppo import estimate_own_advantages

LIARS_DICE = "open_spiel:liars_dice"
SMALL = {"num_envs": 16, "n_steps": 8, "batch_size": 64, "seed": 0}

pytestmark = pytest.mark.usefixtures("forgetful")


def one_game(players, values, ends):
    """`players` and White's `values` include the state after the last step. `ends` are results by step."""
    states = np.zeros((len(players), 1, HEADER), np.int16)
    states[:, 0, PLAYER] = players
    zeros = np.zeros((len(players) - 1, 1), np.float32)
    endings, rewards = zeros.copy(), zeros.copy()
    for step, result in ends.items():
        endings[step], rewards[step] = 1, result
    unused = dict.fromkeys(
        ["actions", "log_probs", "learned", "luck", "heuristics", "lengths", "regular"], zeros
    )
    values = np.array(values, np.float32)[:, None]
    return Rollout(
        states=states[:-1], reached=states[1:], values=values, rewards=rewards, endings=endings, **unused
    )


def test_advantages_run_over_a_players_own_decisions():
    rollout = one_game([0, 1, 0, 1, 0, 1, 1, 0], [0.1, 0.9, 0.3, -0.5, 0.2, 0.4, 0.6, 0.7], {3: 1})
    advantages, returns = estimate_own_advantages(rollout, gamma=1, gae_lambda=0.5)
    whites = [0.3 - 0.1 + 0.5 * 0.7, -0.5 - 0.9 + 0.5 * 1.5, 1 - 0.3, 1 + 0.5, 0.7 - 0.2, 0.6 - 0.4, 0]
    assert advantages * rollout.signs == pytest.approx(np.array(whites)[:, None])
    assert returns - advantages == pytest.approx(rollout.values[:-1] * rollout.signs)


def test_what_the_opponent_believes_changes_no_advantage():
    players, values = [0, 1, 0, 1, 0, 1, 0], np.linspace(-0.5, 0.5, 7)
    fooled = np.where(players, -0.9, values)
    first, second = (
        estimate_own_advantages(one_game(players, v, {3: -1}), 0.9, 0.8)[0] for v in (values, fooled)
    )
    assert np.array_equal(first[::2], second[::2])


def test_a_game_that_ends_on_the_last_step_is_not_singled_out():
    advantages, _ = estimate_own_advantages(one_game([0, 1, 0], [0, 0, 0], {1: 1}), 1, 1)
    assert advantages.ravel().tolist() == [1, 0]


class Spy(Agent):
    """Keeps every row that it is given."""

    def __init__(self, game):
        super().__init__(game)
        self.rows = []

    def act(self, states, game_ids=None):
        self.rows += list(states)
        return self.game.legal(states).sample(self.rng)


def test_no_agent_can_tell_the_other_players_die():
    game = load_game(LIARS_DICE)
    spies = [Spy(game) for _ in range(4)]
    match(spies[0], "random", games=100)
    SelfPlayPPO(game, opponents=[spies[1]], league_share=1, league_size=0, **SMALL).learn(256)
    env = VsBotVecEnv(game, 32, opponent=spies[2], seed=0)
    env.reset()
    env.step(env.action_masks().argmax(1))
    for theirs in range(6):
        spies[3].choose(game.parse(f"2 {theirs}"))
    for spy in spies:
        rows = np.array(spy.rows)
        rebuilt = game.as_seen(game.start_states(len(rows)))
        game.encoding.decode(game.observe(rows), rebuilt)
        # Apart from its observation, a row holds who decides and what is legal, and nothing else.
        public = [PLAYER, HEADER + 1, *range(game._legal_bits.start, game._legal_bits.stop)]
        assert np.array_equal(np.delete(rows, public, 1), np.delete(rebuilt, public, 1))
    assert len({row.tobytes() for row in spies[3].rows}) == 1


def test_a_python_bot_gets_its_view_and_cannot_look_ahead(tmp_path):
    (tmp_path / "bots.py").write_text(
        "class Fair:\n"
        "    def __init__(self, game, seed): pass\n"
        "    def choose(self, position):\n"
        "        assert str(position) == 'concealed' and position.observation().shape == (1, 1, 21)\n"
        "        return position.legal_actions()[-1]\n"
        "class Peeker(Fair):\n"
        "    def choose(self, position):\n"
        "        position.observation('white'), position.observation('black')\n"
    )
    assert match(f"py:{tmp_path}/bots.py:Fair", "random", game=LIARS_DICE, games=4).games == 4
    with pytest.raises(AgentError, match="gets only its own view"):
        match(f"py(timeout=none):{tmp_path}/bots.py:Peeker", "random", game=LIARS_DICE, games=4)


@pytest.mark.parametrize("name", [LIARS_DICE, "pettingzoo:pettingzoo.classic.tictactoe_v3"])
def test_whatever_would_have_to_peek_is_refused(name, cli, tmp_path):
    match("random", "random", game=name, games=2, record=tmp_path / "games.jsonl")
    for peek in (
        lambda: load_agent("greedy", name),
        lambda: load_agent("search:random", name),
        lambda: load_agent(f"engine:{sys.executable}", name),
        lambda: AlphaZero(name, **SMALL),
        lambda: match("random", "random", game=name, judge="random"),
        lambda: analyse(tmp_path / "games.jsonl"),
    ):
        with pytest.raises(InputError, match=r"would have to see the whole state, and .* hides some of it"):
            peek()
    for command in (
        ["play", "random", "--port", 0],
        ["engine", "random"],
        ["train", "alphazero", "--out", tmp_path / "run"],
    ):
        done = cli(*command, "--game", name)
        assert (done.status, "would have to see the whole state" in done.err) == (2, True)
    assert not (tmp_path / "run").exists()


def test_games_that_differ_only_in_an_idle_seed_are_repeats():
    class First(Agent):
        def act(self, states, game_ids=None):
            return self.game.legal(states).actions[:, 0].astype(np.int64)

    game = load_game("pettingzoo:pettingzoo.classic.tictactoe_v3")
    assert match(First(game), First(game), games=40).distinct_games == 2


def test_the_holder_learns_to_give_nothing_away():
    """Against a holder who tells the truth, or always lies alike, the guesser would win more than a third."""
    game = load_game(f"pettingzoo:{Path(__file__).parents[1]}/games/guess.py")
    model = SelfPlayPPO(game, network="mlp", num_envs=128, n_steps=12, batch_size=512, ent_coef=0.3, seed=0)
    agent = model.learn(15_000).as_agent()
    holdings = {
        int(row.observation()[0, 0, :4].argmax()): row for row in (game.parse(f"0 {n}") for n in range(40))
    }
    says = agent.probabilities(np.array([position.state for position in holdings.values()]))
    assert says.max(0).sum() / 3 < 0.45
