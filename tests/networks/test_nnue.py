"""An NNUE's three forms agree: torch's dense pass, its sparse one, and the search's integers."""

import copy

import numpy as np
import pytest
import torch

from trono.envs import load_game
from trono.networks.cpu import accumulators
from trono.networks.cpu.accumulators import NO_VIEW, SUMS
from trono.networks.cpu.short_lanes import ONE
from trono.networks.factors import FactoredWeights
from trono.networks.nnue import MAX_WEIGHT, SCALE, Nnue

CHESS = load_game("chess")
# Castling, en passant and promotions are all near.
BUSY = "r3k2r/pP1p1ppp/5n2/2pP4/8/5N2/P1P2PpP/R3K2R w KQkq c6 0 9"


@pytest.fixture(scope="module", params=[1, 8])
def network(request):
    torch.manual_seed(0)
    network = Nnue(CHESS, buckets=request.param).requires_grad_(False)
    for weight in network.parameters():
        weight += 0.02 * torch.randn_like(weight)
    return network


@pytest.fixture(scope="module")
def games():
    """The states of some random games, with the game first."""
    rng, steps = np.random.default_rng(0), [np.tile(CHESS.parse_state(BUSY), (24, 1))]
    for _ in range(40):
        after = CHESS.apply(steps[-1], CHESS.legal(steps[-1]).sample(rng))
        steps.append(np.where(CHESS.finished(after)[:, None], steps[-1], after))
    return np.stack(steps, 1)


class Integers:
    def __init__(self, network):
        quantized, self.sums = network.quantize(), np.zeros(3, SUMS)
        self.net, self.rows = quantized.layout[()], quantized.with_room(self.sums)

    def fresh(self, state, place=0):
        self.sums["views"][place] = NO_VIEW
        return self.update(state, place, state, place)

    def update(self, before, known, state, place):
        sums = self.sums[place]
        accumulators.update(self.net, self.rows, before, self.sums[known], state, sums)
        rows = [self.rows[start:][: self.net["width"]].tolist() for start in sums["rows"]]
        return accumulators.score(self.net, self.rows, state, sums), rows, sums["linear"].tolist()


@pytest.mark.parametrize("plies", [1, 3])
def test_updated_sums_are_those_of_a_fresh_pass(network, games, plies):
    integers, views = Integers(network), set()
    for states in games[:, ::plies]:
        integers.fresh(states[0])
        for ply in range(1, len(states)):
            updated = integers.update(states[ply - 1], (ply - 1) % 2, states[ply], ply % 2)
            assert updated == integers.fresh(states[ply], 2)
            views.update(integers.sums["views"][2].tolist())
    assert views == {0, 1, 2, 3}  # both kings crossed the middle


def test_integer_scores_are_torchs(network, games):
    states, integers = games.reshape(-1, CHESS.width), Integers(network)
    exact = SCALE * network.scores(states).numpy()
    assert exact.std() > 30
    assert np.abs([integers.fresh(state)[0] for state in states] - exact).max() < 3


def test_the_largest_weights_and_the_fullest_board_overflow_nothing():
    network = Nnue(CHESS).requires_grad_(False)
    network.first.anywhere += 100
    network.output.fill_(0.02)
    assert network.quantize().rows[: 12 * 64 * 128].max() == round(MAX_WEIGHT * ONE)
    state = CHESS.start_state()
    assert Integers(network).fresh(state)[0] == pytest.approx(
        SCALE * network.scores(state[None]).item(), rel=0.01
    )


def test_a_filter_sees_the_same_pattern_around_every_square():
    weights = FactoredWeights(kinds=2, width=256).requires_grad_(False)
    weights.around.zero_()
    weights.around[7 * 15 + 7 + 15 + 2, 1, 1] = 1  # the second filter: one rank up, and two files across
    found = weights()[..., :128].nonzero().tolist()
    assert found == [[1, 8 * r + f + 10, 64 + 8 * r + f] for r in range(7) for f in range(6)]


def test_observations_and_states_give_the_same_outputs(network, games):
    states = games[:, ::5].reshape(-1, CHESS.width)
    legal = CHESS.legal(states).take(slice(None))
    logits, values = network(torch.from_numpy(CHESS.observe(states)))
    listed, sparse_values = network.forward_states(states, legal)
    torch.testing.assert_close(sparse_values, values, atol=1e-5, rtol=0)
    rows, slots = np.nonzero(legal.actions >= 0)
    torch.testing.assert_close(listed[rows, slots], logits[rows, legal.actions[rows, slots].astype(int)])


def test_the_kernels_gradients_are_torchs(network, games):
    states = games[:, ::5].reshape(-1, CHESS.width)
    learning = copy.deepcopy(network).requires_grad_(True)
    weights = [weight for name, weight in learning.named_parameters() if not name.startswith(("p", "trades"))]
    slopes = torch.randn(len(states))
    dense = learning(torch.from_numpy(CHESS.observe(states)))[1]
    sparse = learning.scores(states).tanh()
    for ours, theirs in zip(
        *(torch.autograd.grad(v @ slopes, weights) for v in (sparse, dense)), strict=True
    ):
        torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-3)


def test_the_count_of_pieces_picks_the_output_layer():
    network = Nnue(CHESS, buckets=8).requires_grad_(False)
    texts = ["4k3/8/8/8/8/8/8/1NB1K3 w - -", "4k3/8/8/8/8/8/8/RNB1K3 w - -", str(CHESS.start())]
    states = np.stack(list(map(CHESS.parse_state, texts)))
    for bucket, changed in (0, [True, False, False]), (1, [False, True, False]), (7, [False, False, True]):
        before = network.scores(states)
        network.by_bucket[bucket] += 0.01
        assert (network.scores(states) != before).tolist() == changed


def test_neither_colour_nor_wing_changes_a_score(network):
    texts = ["6k1/5pp1/8/8/3N4/8/1P6/1K6 w", "1k6/1p6/8/3n4/8/8/5PP1/6K1 b", "1k6/1pp5/8/8/4N3/8/6P1/6K1 w"]
    scores = network.scores(np.stack([CHESS.parse_state(f"{text} - -") for text in texts]))
    torch.testing.assert_close(scores, scores[:1].expand(3))
