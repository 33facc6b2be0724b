import math

import numpy as np
import pytest

from trono.agents import VsBotVecEnv, load_agent
from trono.arena import match
from trono.runtime import InputError
from trono.runtime.values import positive_number, whole_number
from trono.training import exploit, sweep


@pytest.mark.parametrize("value", [1000, 1e3, np.int16(1000), np.float32(1000)])
def test_a_whole_number_may_be_written_in_any_way(value):
    assert repr(whole_number("n", value, 1000, 1000)) == "1000"


@pytest.mark.parametrize("value", [0, 11, 1.5, True, "3", None, math.nan, math.inf, 10**400])
def test_anything_else_is_refused_by_name(value):
    with pytest.raises(InputError, match=r"^n must be a whole number from 1 to 10, not "):
        whole_number("n", value, 1, 10)


@pytest.mark.parametrize("value", [0, -1, True, "3", None, math.nan, math.inf])
def test_a_positive_number_is_finite_and_above_zero(value):
    with pytest.raises(InputError, match=r"^x must be a number above 0, not "):
        positive_number("x", value)


def test_counts_take_exponents_wherever_they_are_given():
    assert (
        load_agent("search(nodes=1e3):greedy").fingerprint
        == load_agent("search(nodes=1000):greedy").fingerprint
    )
    assert match("random", "random", games=1e1, workers=np.int64(1)).games == 10
    assert len(VsBotVecEnv("throne", 1e1).reset()) == 10


@pytest.mark.parametrize(("study", "subject"), [(exploit, "greedy"), (sweep, "smoke")])
def test_too_many_games_are_refused_before_any_training(study, subject, tmp_path):
    with pytest.raises(InputError, match="games must be a whole number"):
        study(subject, games=10**9, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
