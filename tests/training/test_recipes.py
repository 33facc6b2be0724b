"""A recipe may be retuned, and the commands that were written for its first edition keep working."""

import pytest

from trono.agents.storage.run_folder import RunFolder
from trono.runtime import InputError
from trono.runtime.yaml import format_yaml
from trono.training import exploit, sweep, train
from trono.training.runs.config import load_config, read_config

OWN = """
from trono.training import SelfPlayPPO

class Same(SelfPlayPPO):
    pass

class Light(SelfPlayPPO):
    class Settings(SelfPlayPPO.Settings):
        vf_coef: float = 0.5
"""


@pytest.fixture
def changes(tiny):
    return tiny | {"total_timesteps": 512, "eval_games": 0, "rules.max_turns": 4}


def as_released(folder):
    """The first release knew no `scatter_share`."""
    values = read_config(RunFolder(folder).config)
    del values["scatter_share"]
    RunFolder(folder).config.write_text(format_yaml(values))


@pytest.mark.parametrize("name", ["quick", "champion"])
def test_a_run_of_the_first_edition_resumes_under_the_recipes_name(name, changes, tmp_path):
    changes |= {"network_kwargs": {"net_arch": [64]}}
    began = train(f"{name}-v1", changes, out=tmp_path).config
    as_released(tmp_path)
    for steps in (1024, 1536):  # the first resume rewrites the config
        run = train(name, changes | {"total_timesteps": steps}, out=tmp_path, resume=True)
        assert (run.steps, run.config.scatter_share, run.config.vf_coef) == (steps, 0, began.vf_coef)
    with pytest.raises(InputError, match=r"with scatter_share=0\.5: it has scatter_share=0\.0"):
        train(name, changes | {"scatter_share": 0.5}, out=tmp_path, resume=True)


def test_a_run_of_todays_edition_resumes_as_it_began(changes, tmp_path):
    train("quick", changes, out=tmp_path)
    run = train("quick", changes | {"total_timesteps": 1024}, out=tmp_path, resume=True)
    assert (run.steps, run.config.scatter_share) == (1024, load_config("quick").scatter_share)
    assert run.config.scatter_share > 0


def test_new_seeds_of_an_earlier_sweep_take_its_edition(changes, tmp_path):
    options = {"games": 2, "workers": 1, "out": tmp_path}
    sweep("quick-v1", changes, seeds=1, **options)
    as_released(tmp_path / "default" / "seed-0")
    sweep("quick", changes, seeds=2, **options)
    first, second = (read_config(RunFolder(tmp_path / "default" / f"seed-{n}").config) for n in (0, 1))
    assert second == first | {"seed": 1}
    assert second["scatter_share"] == 0


def test_another_algorithm_takes_only_the_tuning_that_suits_it(dqn_config, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    quick = load_config("quick")
    same, light = (load_config(None, {"algorithm": f"{tmp_path}/own.py:{n}"}) for n in ("Same", "Light"))
    assert (same.vf_coef, light.vf_coef, light.scatter_share) == (quick.vf_coef, 0.5, quick.scatter_share)
    dqn = {"algorithm": dqn_config["algorithm"]}
    assert "vf_coef" not in load_config(None, dqn).as_dict()
    with pytest.raises(InputError, match="unknown key 'vf_coef'"):
        load_config(None, dqn | {"vf_coef": 1})


def test_exploiters_keep_to_the_first_edition(changes, tmp_path):
    del changes["rules.max_turns"]
    exploit("random", changes, games=2, out=tmp_path)
    config, first = load_config(RunFolder(tmp_path / "white-scratch").config), load_config("quick-v1")
    assert (config.vf_coef, config.scatter_share) == (first.vf_coef, 0)
