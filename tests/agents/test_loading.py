import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from trono.agents import load_agent
from trono.agents.loading import SHIPPED, choose_game, expand_names, pin_name
from trono.agents.names import parse_name
from trono.agents.storage.checkpoint import CheckpointHeader, read_header, read_tensors, write_tensors
from trono.arena import match
from trono.envs import load_game
from trono.runtime import AgentError, InputError, TronoError, TronoWarning
from trono.training import SelfPlayPPO
from trono.training.runs.planning import load_config


@pytest.fixture
def checkpoint(tiny_run):
    return next(iter(sorted((tiny_run / "checkpoints").iterdir())))


def altered(checkpoint, folder, **changes):
    path = folder / "altered.safetensors"
    write_tensors(
        path, read_header(checkpoint, CheckpointHeader).model_copy(update=changes), read_tensors(checkpoint)
    )
    return path


@pytest.mark.parametrize(
    ("text", "label", "prefix", "options", "rest"),
    [
        ("greedy", "greedy", None, {}, "greedy"),
        ("me=greedy", "me", None, {}, "greedy"),
        ("search(nodes=800):greedy", "search(nodes=800):greedy", "search", {"nodes": "800"}, "greedy"),
        ("deep=search( nodes = 8 ):run@best", "deep", "search", {"nodes": "8"}, "run@best"),
        ("py:bots/a=b.py:make", "py:bots/a=b.py:make", "py", {}, "bots/a=b.py:make"),
        ("ppo (lr=1e-3) [2]=runs/a", "ppo (lr=1e-3) [2]", None, {}, "runs/a"),
        ("v2(big)=search(nodes=5):greedy", "v2(big)", "search", {"nodes": "5"}, "greedy"),
        ("C:/runs/a", "C:/runs/a", None, {}, "C:/runs/a"),
    ],
)
def test_names_are_parsed(text, label, prefix, options, rest):
    name = parse_name(text)
    assert (name.label, name.prefix, name.options, name.rest) == (label, prefix, options, rest)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gredy", "did you mean 'greedy'"),
        ("serach:greedy", "did you mean 'search:'"),
        ("search(node=3):greedy", "did you mean 'nodes'"),
        ("search(nodes=0):greedy", "nodes must be a whole number"),
        ("search(seconds=soon):greedy", "seconds must be a number"),
        ("search:", "needs something after the colon"),
        ("top:greedy", "needs an agent with a network"),
        ("missing/run", "no checkpoint, run folder or bundle at missing/run"),
        ("", "is empty"),
    ],
)
def test_a_bad_name_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        load_agent(name)


@given(
    st.lists(st.sampled_from([*"=():@,./ \n\0é", "search", "top", "greedy", "nodes", "1", "x" * 300])).map(
        "".join
    )
)
def test_any_name_loads_or_raises_our_error(text):
    try:
        agent = load_agent(text)
    except InputError:
        return
    assert agent.choose(agent.game.start()) in ("summon", "hold", "regroup")


@pytest.mark.parametrize("name", ["random", "greedy", "greedy-v1", "GREEDY", "search(nodes=8):greedy"])
def test_a_seed_fixes_an_agents_legal_play(name, throne, midgame):
    first, second = (load_agent(name, throne, seed=1).act(midgame) for _ in range(2))
    assert throne.legal(midgame).allows(first).all()
    assert (first == second).all()


def test_choose_refuses_a_finished_game_and_other_rules(throne):
    agent = load_agent("random", throne)
    with pytest.raises(InputError, match="the game is over"):
        agent.choose(throne.parse("4K3/8/8/8/8/8/8/8 w 2 - - - 5"))
    with pytest.raises(InputError, match="max_turns=6"):
        agent.choose(load_game("throne", max_turns=6).start())


def test_a_run_folder_names_its_checkpoints(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "lr=0.1 é")
    ratings = [{"step": 512, "elo": 1}, {"step": 1024, "elo": 9}, {"step": 1536, "elo": 2}, {"elo": 50}]
    (run / "ratings.json").write_text(json.dumps({"ratings": ratings}))
    steps = [load_agent(f"{run}{which}").step for which in ("", "@last", "@best", "@512")]
    assert steps == [1536, 1536, 1024, 512]
    assert expand_names([f"{run}@all"]) == [f"{run}@{step}" for step in (512, 1024, 1536)]
    assert expand_names([f"a=top:{run}@all"])[0] == f"a@512=top:{run}@512"
    for which, message in {"@1000": "nearest is @1024", "@bset": "'@best'", "@all": "several agents"}.items():
        with pytest.raises(InputError, match=message):
            load_agent(f"{run}{which}", load_game())


def test_a_fingerprint_follows_the_content_and_the_way_of_playing(checkpoint, tiny_run, tmp_path):
    copy = shutil.copy(checkpoint, tmp_path / "copy.safetensors")
    names = checkpoint, tiny_run, f"top:{copy}", f"search:{copy}", f"search(nodes=9):{copy}"
    assert load_agent(copy).fingerprint == load_agent(checkpoint).fingerprint
    assert len({load_agent(name).fingerprint for name in names}) == len(names)


def test_top_takes_the_likeliest_action(checkpoint, midgame):
    expected = load_agent(checkpoint).probabilities(midgame).argmax(1)
    assert (load_agent(f"top:{checkpoint}").act(midgame) == expected).all()


def test_a_checkpoint_brings_its_rules_and_warns_under_others(checkpoint, tiny, throne, tmp_path):
    short = tmp_path / "short.safetensors"
    SelfPlayPPO(load_game("throne", max_turns=60), **tiny).save(short)
    assert load_agent(short).game == choose_game(["greedy", short]) == load_game("throne", max_turns=60)
    with pytest.warns(TronoWarning, match=r"max_turns=100 \(not 60\)"):
        load_agent(short, throne)
    with pytest.raises(InputError, match="--rule max_turns="):
        choose_game([checkpoint, short])
    assert choose_game([checkpoint, short], rules={"max_turns": 80}).rules["max_turns"] == 80
    with pytest.raises(InputError, match="plays throne, not chess"):
        load_agent(short, "chess")


@pytest.mark.parametrize("name", ["throne", "chess"])
def test_a_shipped_bot_is_small_and_has_a_card(name):
    for path in sorted(SHIPPED.glob(f"{name}-champion-*.safetensors")):  # the newest last
        assert path.stat().st_size < 5_000_000
        assert "recipe" in path.with_suffix(".md").read_text(encoding="utf-8")
    assert load_agent("champion", name).fingerprint == load_agent(path).fingerprint


def test_the_fair_champion_brings_the_rules_of_its_recipe_and_is_pinned_to_its_version():
    game = load_agent("search:fair-champion").game
    assert game == load_game("throne", **load_config("fair").rules)
    assert game != load_game("throne")
    assert pin_name("fair-champion", game) == ["fair-champion=fair-champion-v1"]
    with pytest.raises(InputError, match="plays throne, not chess"):
        load_agent("fair-champion", "chess")
    with pytest.warns(TronoWarning, match="black_army"):
        load_agent("fair-champion", load_game("throne"))


def test_the_champion_names_the_rule_that_it_was_not_trained_under():
    with pytest.warns(TronoWarning, match=r"sacrifice=swap \(not stay\)"):
        load_agent("champion", load_game("throne", sacrifice="swap"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "checkpoint format 2, and this Trono reads up to 1"),
        ({"env_version": 7}, "throne_v7"),
        ({"kind": "resume"}, "is a resume file"),
        ({"network_kwargs": {"net_arch": [128]}}, "do not fit"),
    ],
)
def test_an_unfit_checkpoint_is_refused(checkpoint, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load_agent(altered(checkpoint, tmp_path, **changes))


@pytest.mark.parametrize("prefix", ["", "top:", "search(nodes=4):"])
@pytest.mark.parametrize("scale", [1e30, np.inf])
def test_a_network_that_overflows_does_not_play(checkpoint, tmp_path, midgame, prefix, scale):
    weights = {name: np.full_like(array, scale) for name, array in read_tensors(checkpoint).items()}
    write_tensors(path := tmp_path / "huge.safetensors", read_header(checkpoint, CheckpointHeader), weights)
    with pytest.raises(AgentError, match=r"huge\.safetensors puts out NaN"):
        match(f"{prefix}{path}", "random", games=2)
    with pytest.raises(AgentError, match="NaN"):
        load_agent(f"{prefix}{path}").probabilities(midgame[:4])


def test_nan_weights_do_not_replace_a_checkpoint(checkpoint, tmp_path):
    path, weights = altered(checkpoint, tmp_path), read_tensors(checkpoint)
    before, weights[min(weights)] = path.read_bytes(), weights[min(weights)] * np.nan
    with pytest.raises(TronoError, match="was not written"):
        write_tensors(path, read_header(path, CheckpointHeader), weights)
    assert path.read_bytes() == before


def test_arrays_are_stored_as_they_read_whatever_their_layout(checkpoint, tmp_path):
    grid = np.arange(24.0).reshape(2, 3, 4)
    arrays = {"turned": grid.transpose(2, 0, 1), "cut": grid[:, ::2, ::-1], "scalar": np.array(3.0)}
    write_tensors(tmp_path / "a", read_header(checkpoint, CheckpointHeader), arrays)
    assert {k: v.tolist() for k, v in read_tensors(tmp_path / "a").items()} == {
        k: v.tolist() for k, v in arrays.items()
    }


def test_whatever_has_as_agent_is_an_agent(checkpoint):
    model = SimpleNamespace(as_agent=lambda: load_agent(checkpoint))
    assert load_agent(model).fingerprint == load_agent(checkpoint).fingerprint
    assert match(model, "random", games=4).to_json() == match(checkpoint, "random", games=4).to_json()
    with pytest.warns(TronoWarning, match="max_turns=7"):
        assert load_agent(model, load_game("throne", max_turns=7)).game.rules["max_turns"] == 7
    with pytest.raises(InputError, match="not the class SelfPlayPPO"):
        load_agent(SelfPlayPPO)


def test_a_damaged_or_foreign_file_is_refused(checkpoint, tmp_path):
    path = tmp_path / "bad.safetensors"
    for content in (b"", checkpoint.read_bytes()[:-5], safetensors.numpy.save({"w": np.ones(2)})):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.safetensors is"):
            load_agent(path)


@pytest.mark.parametrize("field", ["network", "game"])
def test_code_that_a_checkpoint_names_does_not_run_without_trust(checkpoint, tmp_path, field):
    code, proof = tmp_path / "code.py", tmp_path / "ran"
    code.write_text(f"open({str(proof)!r}, 'w').close()\nfrom trono.networks.relational import Relational")
    path = altered(checkpoint, tmp_path, **{field: f"{'py:' * (field == 'game')}{code}:Relational"})
    for load in (load_agent, SelfPlayPPO.load):
        with pytest.raises(InputError, match=r"--trust-code|unknown game"):
            load(path)
    assert not proof.exists()
    if field == "network":
        assert load_agent(path, trust_code=True).step == 512
        assert proof.exists()


def test_a_maskable_ppo_model_plays_as_it_predicts(throne, midgame, tmp_path):
    from sb3_contrib import MaskablePPO

    from trono.agents import VsBotVecEnv

    model = MaskablePPO(
        "MlpPolicy", VsBotVecEnv(throne, 2), n_steps=32, seed=0, policy_kwargs={"net_arch": [16]}
    )
    model.save(tmp_path / "model.zip")
    name = f"top:sb3:{tmp_path / 'model.zip'}"
    with pytest.raises(InputError, match="--trust-code"):
        load_agent(name)
    masks = throne.legal(midgame).mask(len(throne.actions))
    expected, _ = model.predict(throne.observe(midgame), action_masks=masks, deterministic=True)
    assert (load_agent(name, trust_code=True).act(midgame) == expected).mean() > 0.98  # near-ties may differ
    with pytest.raises(InputError, match="does not play chess"):
        load_agent(name, "chess", trust_code=True)
