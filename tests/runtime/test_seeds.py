import pytest

from trono.runtime import InputError
from trono.runtime.seeds import derive_seed, generator


def test_streams_share_nothing_across_seeds_and_purposes():
    keys = [
        (0,),
        (1,),
        (0, 0),
        (0, 1),
        (1, 0),
        (0, 0, 1),
        (0, 1, 0),
        (0, "dice"),
        (0, "agent"),
        (None,),
        (None,),
    ]
    draws = [draw for key in keys for draw in generator(*key).integers(2**63, size=50)]
    assert len(set(draws)) == len(draws)


def test_a_seed_and_a_purpose_give_the_same_stream_in_every_process():
    assert derive_seed(7, "dice", 3) == 8873872953362878315


@pytest.mark.parametrize("seed", [-1, 1.5, "7"])
def test_a_bad_seed_is_named(seed):
    with pytest.raises(InputError, match=str(seed)):
        generator(seed)
