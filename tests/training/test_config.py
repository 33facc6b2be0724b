import pytest
from hypothesis import given
from hypothesis import strategies as st

from trono.runtime import InputError
from trono.runtime.yaml import format_yaml, parse_yaml
from trono.training import SelfPlayPPO
from trono.training.runs.config import Config
from trono.training.runs.planning import load_config
from trono.training.runs.recipes import RECIPES, recipe_names

KEYS = [*Config.model_fields, *SelfPlayPPO.Settings.model_fields]
CLEAN = "learning_rate: 0.0001\ntotal_timesteps: 1000000\nrules:\n  max_turns: 60\n  on_limit: draw\n"


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "my récipe.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("name", recipe_names())
def test_a_shipped_recipe_survives_being_stored(name, write):
    needed = {"records": "games.jsonl", "game": "throne", "rules": {}} if name == "imitate" else {}
    config = load_config(name, needed)
    assert load_config(write(format_yaml(config.as_dict()))) == config


def test_the_ppo_baseline_pins_every_key_and_adds_nothing_but_its_starts():
    assert set(parse_yaml((RECIPES / "ppo.yaml").read_text(), "ppo")) == set(KEYS)
    config = load_config("ppo")
    assert (config.max_minutes, config.league_share, config.average_dice, config.heuristic_weight) == (
        None,
        0,
        0,
        0,
    )
    assert set(parse_yaml((RECIPES / "ppo.yaml").read_text(), "ppo")["rules"]) == set(config.rules)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("0.0001", "1e-4").replace("1000000", "1.0e6"),
        CLEAN.replace("1000000", "1_000_000").replace("60", "6e1"),
        CLEAN.replace("0.0001", "'1e-4'").replace("60", "'60'"),
        CLEAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        CLEAN.replace("rules:\n  ", "rules.").replace("  on", "rules.on"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(write, content):
    config = load_config(write(content))
    assert (config.learning_rate, config.total_timesteps, config.rules["max_turns"]) == (1e-4, 10**6, 60)
    assert config == load_config(write(CLEAN))


@pytest.mark.parametrize("text", ["seed: 1\ngamma:\xa00.9\n", "rules:\n\xa0\xa0max_turns: 9\n"])
def test_a_no_break_space_is_named(write, text):
    with pytest.raises(InputError, match="line 2: a no-break space"):
        load_config(write(text.encode()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("seed: 1\nlearning_rte: 1", "line 2: unknown key 'learning_rte'; did you mean 'learning_rate'"),
        ("seed: 1\n\nseed: 2", 'line 3: found duplicate key "seed"'),
        ("seed: 1\nSeed: 2", "seed is given twice"),
        ("rules:\n  max_turn: 5", "line 2: unknown rule 'max_turn'; did you mean 'max_turns'"),
        ("n_steps: 2.5", "line 1: n_steps cannot be 2.5"),
        ("n_steps: true", "line 1: n_steps cannot be True"),
        ("learning_rate: .nan", "learning_rate cannot be nan"),
        ("game: trone", "line 1: unknown game 'trone'"),
        ("format: 2\nfuture: 1", "config format 2 is newer"),
        ("- seed", "should hold lines of"),
        ("", "should hold lines of"),
        ("seed: [1", "line 1"),
        ("seed: !!python/object/apply:os.getpid []", "line 1"),
        ("a: " + "[" * 50, "levels of nesting"),
        ("a: &a [*a]", "10,000 values"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "10,000 values",
        ),
        ("#" * 200_000, "larger than the limit"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(write, content, message):
    with pytest.raises(InputError, match=f"récipe.yaml.*{message}"):
        load_config(write(content))


def test_overrides_change_only_what_they_name(write):
    overrides = [
        "rules.knight_turns=False",
        "gamma=9e-1",
        "network_kwargs.net_arch=[64, 64]",
        "league_share=1",
    ]
    config = load_config(
        write(CLEAN), [*overrides, "opponents=greedy,search(nodes=4,seconds=1):random", "init=12"]
    )
    assert [config.rules[name] for name in ("max_turns", "knight_turns")] == [60, False]
    assert (config.gamma, config.network_kwargs, config.init) == (0.9, {"net_arch": [64, 64]}, "12")
    assert config.opponents == ["greedy", "search(nodes=4,seconds=1):random"]


def test_asking_for_steps_lifts_the_recipes_clock():
    assert load_config("quick", ["total_timesteps=1e9"]).max_minutes is None
    assert load_config("quick", ["total_timesteps=1e9", "max_minutes=2"]).max_minutes == 2
    assert load_config({"max_minutes": 2}, ["total_timesteps=1e9"]).max_minutes is None
    assert load_config("exploiter").max_minutes == 5


def test_a_game_with_a_recipe_of_its_own_gets_it_by_default():
    assert load_config(None, ["game=chess"]) == load_config("nnue")
    assert load_config() == load_config("quick")


@pytest.mark.parametrize(
    ("source", "overrides", "message"),
    [
        ("quik", [], "did you mean 'quick'"),
        ("missing.yaml", [], "no config file missing.yaml"),
        ("quick", ["lr=1"], "did you mean 'learning_rate'"),
        ("quick", ["n_timesteps=1e6"], "did you mean 'total_timesteps'"),
        ("quick", ["update_epochs=4"], "did you mean 'n_epochs'"),
        ("quick", ["seed"], "should read KEY=VALUE"),
        ("quick", ["seed=1", "seed=2"], "seed is given twice"),
    ],
)
def test_bad_arguments_are_refused(source, overrides, message):
    with pytest.raises(InputError, match=message):
        load_config(source, overrides)


@given(
    st.sampled_from([*KEYS, "rules.max_turns", "seed.x", "", "."]),
    st.lists(st.sampled_from([*"[]{}:,&*!'\"-.e_1 \n\0", "a", "null", "1e999", "2001-02-30", "!!set"])).map(
        "".join
    ),
)
def test_any_override_is_taken_or_raises_our_error(key, text):
    try:
        config = load_config({}, [f"{key}={text}"])
    except InputError:
        return
    assert load_config(config.as_dict()) == config


def test_a_key_with_capitals_does_not_take_the_value_of_its_small_twin(tmp_path):
    (tmp_path / "twins.py").write_text(
        "from trono.training import SelfPlayPPO\n"
        "class Mine(SelfPlayPPO):\n"
        "    class Settings(SelfPlayPPO.Settings):\n"
        "        Gamma: float = 2\n"
    )
    keys = load_config("smoke", [f"algorithm={tmp_path}/twins.py:Mine", "gamma=0.5"]).as_dict()
    assert (keys["gamma"], keys["Gamma"]) == (0.5, 2)


def test_an_algorithms_own_keys_may_have_capitals(write, tmp_path):
    (tmp_path / "capitals.py").write_text(
        "from trono.training import SelfPlayPPO\n"
        "class Mine(SelfPlayPPO):\n"
        "    class Settings(SelfPlayPPO.Settings):\n"
        "        K: int = 2\n"
        "    def __init__(self, game, T0=1.0, **settings):\n"
        "        super().__init__(game, **settings)\n"
    )
    config = load_config("smoke", [f"algorithm={tmp_path}/capitals.py:Mine", "K=4", "t0=0.5"])
    assert (config.as_dict()["K"], config.as_dict()["T0"]) == (4, 0.5)
    assert load_config(write(format_yaml(config.as_dict()))) == config
