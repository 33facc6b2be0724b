import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from trono.agents import load_agent
from trono.agents.storage.checkpoint import CheckpointHeader, Header, read_header, read_tensors, write_tensors
from trono.agents.storage.run_folder import RunFolder
from trono.runtime import InputError, TronoError, TronoWarning
from trono.training import train
from trono.training.runs import checkpointing
from trono.training.runs.folders import hold
from trono.training.runs.planning import load_config

ROOT = Path(__file__).parents[2]
QUICK = {"scatter_share": 0.5, "gradient_share": 0.35}
LEAGUE = {"league_share": 0.5, "league_size": 2, "league_interval": 600, "opponents": ["greedy"]}


class At(BaseCallback):
    def __init__(self, step, act):
        super().__init__()
        self.step, self.act = step, act

    def _on_step(self):
        if self.act and self.num_timesteps >= self.step:
            act, self.act = self.act, None
            act()
        return True


def crash():
    raise MemoryError


def scalars(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}


def forget(folder):
    manifest = json.loads(folder.manifest.read_text())
    folder.manifest.write_text(json.dumps({key: manifest[key] for key in ("format", "seed", "starts")}))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def config(tiny):
    return tiny | {
        "total_timesteps": 4096,
        "checkpoint_interval": 1024,
        "eval_games": 0,
        "rules.max_turns": 8,
    }


def test_a_run_folder_holds_its_config_versions_ratings_and_curves(config, tmp_path):
    run = train(config | LEAGUE | {"eval_games": 4, "seed": 7}, out=tmp_path / "run")
    folder = RunFolder(run.path)
    assert load_config(folder.config) == run.config
    manifest = json.loads(folder.manifest.read_text())
    assert manifest["seed"] == 7
    assert {"trono", "torch", "numba"} <= set(manifest["starts"][0]["versions"])
    assert sorted(folder.elo_by_step()) == folder.steps()
    assert run.standings.to_json()["judge"].endswith("@last")
    assert [step // 1024 for step in folder.steps()] == [1, 2, 3, 4]
    wanted = {
        "train": ["policy_gradient_loss", "value_loss", "entropy", "approx_kl", "explained_variance"],
        "rollout": ["win_rate_white", "win_rate_black", "ending_limit", "ending_throne", "ep_len_mean"],
        "league": ["size", "worst_score_as_black", "score_as_white/greedy"],
        "time": ["fps"],
        "eval": ["elo_vs_greedy"],
    }
    assert {f"{group}/{name}" for group in wanted for name in wanted[group]} <= set(scalars(folder.events))
    assert [event.step for event in scalars(folder.events / "ratings")["eval/elo"]] == folder.steps()


@pytest.mark.parametrize(
    ("more", "act", "ending"),
    [
        ({"threads": 2} | QUICK, lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt),
        (LEAGUE, lambda: [signal.raise_signal(signal.SIGTERM) for _ in range(2)], SystemExit),
        (LEAGUE | {"threads": 2, "network": "mlp"}, crash, MemoryError),
    ],
    ids=["ctrl-c", "sigterm", "crash"],
)
def test_a_resumed_run_ends_bit_for_bit_as_one_never_stopped(config, tmp_path, more, act, ending):
    whole = train(config | more, out=tmp_path / "whole", resume=True)
    with pytest.raises(ending) as stop:
        train(config | more, out=tmp_path / "broken", callback=At(2900, act))
    saved = RunFolder(tmp_path / "broken").steps()[-1]
    assert saved < 2900 if act is crash else 2900 <= saved < 4096
    assert getattr(stop.value, "code", 143) == 143

    resumed = train(out=tmp_path / "broken", resume=True)
    last = [RunFolder(run.path).checkpoint(whole.steps).read_bytes() for run in (whole, resumed)]
    assert last[0] == last[1]
    curves = [
        [event.step for event in scalars(run.path / "tensorboard")["train/loss"]] for run in (whole, resumed)
    ]
    assert curves[0] == curves[1]


def test_a_state_that_is_slow_to_save_is_saved_less_often(config, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpointing, "RESUME_SECONDS", 0)
    saves = {}
    for seconds in 0, 100:  # that a save takes
        steps = saves[seconds] = []
        clock = SimpleNamespace(perf_counter=itertools.count(step=seconds).__next__)
        monkeypatch.setattr(checkpointing, "time", clock)
        monkeypatch.setattr(
            checkpointing, "save_resume", lambda _, model, to=steps: to.append(model.rollouts)
        )
        train(config | {"checkpoint_interval": 10**6, "eval_games": 0}, out=tmp_path / str(seconds))
    last = saves[0][-1]
    assert saves[0] == list(range(last + 1))
    assert saves[100] == [0, 1, last] != saves[0]


def test_a_run_is_never_overwritten(config, tiny_run, tmp_path, monkeypatch):
    before = contents(tiny_run)
    with pytest.raises(InputError, match="already holds a run; pass --resume"):
        train(config, out=tiny_run)
    with pytest.raises(InputError, match=r"gamma=0\.5: it has gamma=1\.0"):
        train(None, ["gamma=0.5"], out=tiny_run, resume=True)
    with pytest.raises(InputError, match="is not a run"):
        train(config, out=tiny_run / "checkpoints", resume=True)
    assert contents(tiny_run) == before
    monkeypatch.chdir(tmp_path)
    paths = [train(config, ["total_timesteps=1"], resume=resume).path for resume in (False, False, True)]
    assert [path.as_posix() for path in paths] == [
        "checkpoints/run",
        "checkpoints/run-2",
        "checkpoints/run-2",
    ]


def test_a_resume_may_change_the_budget_and_counts_the_minutes_spent(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    assert train(None, ["total_timesteps=2048", "threads=2"], out=run, resume=True).steps == 2048
    assert train(None, ["total_timesteps=1e9", "max_minutes=1e-6"], out=run, resume=True).steps == 2048


def test_a_second_process_is_kept_out(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    with hold(run), pytest.raises(InputError, match="another process"):
        train(out=run, resume=True)


def test_a_damaged_resume_file_is_named_and_no_checkpoint_is_lost(tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    (run / "resume.safetensors").write_bytes(b"junk")
    before = contents(run / "checkpoints")
    with pytest.raises(InputError, match=r"resume\.safetensors is damaged.*init="):
        train(out=run, resume=True)
    assert contents(run / "checkpoints") == before


def test_a_damaged_checkpoint_is_set_aside_and_the_last_is_written_again(tiny_run, tmp_path):
    run = RunFolder(shutil.copytree(tiny_run, tmp_path / "run"))
    for step in (512, 1536):
        run.checkpoint(step).write_bytes(b"junk")
    with pytest.warns(TronoWarning, match=r"is damaged.*now step-0+\d+\.damaged"):
        train(None, ["total_timesteps=2048"], out=run.path, resume=True)
    assert run.steps() == [1024, 1536, 2048]
    assert load_agent(run.checkpoint(1536)).fingerprint == load_agent(tiny_run).fingerprint
    assert run.checkpoint(512).with_suffix(".damaged").read_bytes() == b"junk"


def test_a_newer_checkpoint_is_not_taken_for_a_damaged_one(tiny_run, tmp_path):
    run = RunFolder(shutil.copytree(tiny_run, tmp_path / "run"))
    write_tensors(run.checkpoint(512), Header(kind="checkpoint", format=2), {})
    before = contents(run.path / "checkpoints")
    with pytest.raises(InputError, match="checkpoint format 2"):
        train(out=run.path, resume=True)
    assert contents(run.path / "checkpoints") == before


def test_a_full_disk_keeps_the_last_good_state(config, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with pytest.raises(TronoError, match="No space left"):
        train(config, out=tmp_path, callback=At(1500, lambda: monkeypatch.setattr("os.fsync", full)))
    monkeypatch.undo()
    assert RunFolder(tmp_path).steps() == [1024]
    assert train(out=tmp_path, resume=True).steps == 4096


def test_a_folder_with_the_users_own_config_is_no_run(config, tmp_path):
    (tmp_path / "config.yaml").write_text(mine := "# notes\n" + json.dumps(config))
    with pytest.raises(InputError, match="is not a run"):
        train(tmp_path / "config.yaml", out=tmp_path, resume=True)
    assert (tmp_path / "config.yaml").read_text() == mine


def test_callbacks_may_come_as_a_list_or_a_function(config, tmp_path):
    calls, short = [], config | {"total_timesteps": 1}
    train(short, out=tmp_path / "a", callback=[At(0, lambda n=n: calls.append(n)) for n in (1, 2)])
    train(short, out=tmp_path / "b", callback=lambda local, _: calls.append(local["n_steps"]) is None)
    assert calls == [1, 2, *range(16)]


@pytest.mark.parametrize("number", [float("nan"), float("inf")])
def test_weights_that_are_no_numbers_replace_nothing(config, tmp_path, number):
    class Spoil(At):
        def _on_training_end(self):
            before.update(contents(tmp_path))
            next(self.model.policy.parameters()).data.fill_(number)

    before = {}
    with pytest.raises(TronoError, match="NaN or infinity"):
        train(config | {"total_timesteps": 1500}, out=tmp_path, callback=Spoil(0, None))
    assert contents(tmp_path) == before


def test_running_out_of_memory_keeps_the_weights(config, tmp_path):
    with pytest.raises(TronoError, match=r"torch ran out of memory at step 704.*init="):
        train(config, out=tmp_path, callback=At(700, lambda: torch.empty(2**58)))
    assert load_agent(tmp_path).step == 704
    assert train(None, ["total_timesteps=1024"], out=tmp_path, resume=True).steps == 1024


def test_events_that_cannot_be_written_cost_only_curves(config, tmp_path):
    events = tmp_path / "tensorboard"
    block = At(600, lambda: (shutil.rmtree(events), events.write_text("")))
    with pytest.warns(TronoWarning, match="cannot write TensorBoard events") as caught:
        train(config | {"total_timesteps": 2048}, out=tmp_path, callback=[block, At(1600, events.unlink)])
    assert len(caught) == 1
    assert [event.step for event in scalars(events)["train/loss"]] == [2048]
    shutil.rmtree(events)
    events.write_text("")
    with pytest.warns(TronoWarning, match="cannot write TensorBoard events"):
        assert train(None, ["total_timesteps=2560"], out=tmp_path, resume=True).steps == 2560


def test_a_resumed_runs_events_come_last_whatever_the_clock(config, tmp_path):
    train(config | {"total_timesteps": 512}, out=tmp_path)
    (first,) = (tmp_path / "tensorboard").iterdir()
    first.rename(first.with_name("events.out.tfevents.9000000000.zebra.9"))
    train(None, ["total_timesteps=1024"], out=tmp_path, resume=True)
    assert [event.step for event in scalars(tmp_path / "tensorboard")["train/loss"]] == [512, 1024]


def test_a_run_that_is_moved_while_it_trains_leaves_a_whole_folder(config, tmp_path):
    move = At(1100, lambda: (tmp_path / "run").rename(tmp_path / "moved"))
    with pytest.warns(TronoWarning, match="has been moved"):
        train(config | {"total_timesteps": 2048}, out=tmp_path / "run", callback=move)
    assert [RunFolder(tmp_path / name).steps() for name in ("moved", "run")] == [[1024], [2048]]
    assert train(out=tmp_path / "run", resume=True).steps == 2048


def test_a_closed_pipe_does_not_cost_the_run(config, tmp_path, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with contextlib.suppress(BrokenPipeError), open(writer, "w") as pipe:
        monkeypatch.setattr(sys, "stderr", pipe)
        train(config | {"total_timesteps": 512}, out=tmp_path, progress=True)
    assert RunFolder(tmp_path).steps() == [512]


@pytest.mark.parametrize("which", ["", "@all"])
@pytest.mark.parametrize("pinned", [True, False], ids=["new", "from before pins"])
def test_a_resumed_run_keeps_its_opponents_though_their_run_has_grown(
    config, tiny_run, tmp_path, which, pinned
):
    rival = RunFolder(shutil.copytree(tiny_run, tmp_path / "rival"))
    rival.checkpoint(1536).unlink()
    config = (
        config
        | LEAGUE
        | {"opponents": [f"{rival.path}{which}"], "total_timesteps": 1500, "rules.max_turns": 100}
    )
    whole = train(config, out=tmp_path / "whole")
    with pytest.raises(MemoryError):
        train(config, out=tmp_path / "run", callback=At(1400, crash))
    if not pinned:
        forget(RunFolder(tmp_path / "run"))
    shutil.copy(RunFolder(tiny_run).checkpoint(1536), rival.checkpoint(1536))
    os.utime(rival.checkpoint(1536), (2**32, 2**32))
    resumed = train(out=tmp_path / "run", resume=True)
    assert load_agent(resumed.path).fingerprint == load_agent(whole.path).fingerprint
    shutil.copy(rival.checkpoint(1536), rival.checkpoint(1024))
    with pytest.raises(InputError, match="no longer the player that it was"):
        train(out=tmp_path / "run", resume=True)


def test_a_config_plugs_in_an_algorithm_and_a_network(cli, config, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "from trono.training import SelfPlayPPO\n"
        "from trono.networks.mlp import Mlp\n"
        "class Net(Mlp): pass\n"
        "class Method(SelfPlayPPO):\n"
        "    def __init__(self, game, bonus, **kwargs):\n"
        "        super().__init__(game, **kwargs)\n"
        "        self.bonus = bonus\n"
        "    def loss(self, batch):\n"
        "        batch.stats['bonus'] = self.bonus\n"
        "        return super().loss(batch)\n"
    )
    plugged = {"algorithm": "mine.py:Method", "bonus": 3, "network": "mine.py:Net"}
    (tmp_path / "mine.yaml").write_text(json.dumps(config | plugged | {"eval_games": 2}))
    status, _, err = cli("train", tmp_path / "mine.yaml", "bonsu=1", "--out", tmp_path / "run")
    assert (status, "'bonsu'; did you mean 'bonus'" in err) == (2, True)
    assert cli("train", tmp_path / "mine.yaml", "total_timesteps=512", "--out", tmp_path / "run").status == 0
    assert scalars(tmp_path / "run" / "tensorboard")["train/bonus"][0].value == 3
    assert type(load_agent(tmp_path / "run", trust_code=True).network).__name__ == "Net"


@pytest.mark.parametrize(
    "mistake",
    [
        "gama=1",
        "network=mpl",
        "device=cuda:9",
        "learners=2000",
        "learners=257",
        "--rule=max_turns=0",
        "init=nowhere",
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_folder(cli, tmp_path, mistake):
    status, out, err = cli("train", "smoke", mistake, "--out", tmp_path / "run")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert not (tmp_path / "run").exists()


def test_a_run_that_fails_before_it_has_learned_leaves_room_for_the_corrected_command(config, tmp_path):
    with pytest.raises(MemoryError):
        train(config, out=tmp_path, callback=At(1, crash))
    assert train(config | {"gamma": 0.5, "total_timesteps": 1}, out=tmp_path).steps == 512


def test_a_refused_resume_leaves_the_run_as_it_was(tiny_run, tmp_path):
    before = contents(shutil.copytree(tiny_run, tmp_path / "run"))
    with pytest.raises(InputError, match="learners=200 is more than"):
        train(None, ["learners=200", "total_timesteps=1e4"], out=tmp_path / "run", resume=True)
    assert contents(tmp_path / "run") == before


def test_a_start_that_was_killed_before_its_config_was_written_begins_again(config, tiny_run, tmp_path):
    shutil.copy(RunFolder(tiny_run).manifest, tmp_path)
    assert train(config | {"total_timesteps": 1}, out=tmp_path, resume=True).steps == 512
    assert len(json.loads(RunFolder(tmp_path).manifest.read_text())["starts"]) == 1


def test_train_py_trains_the_smoke_recipe_and_prints_its_ratings(tmp_path):
    command = [sys.executable, ROOT / "train.py", "smoke", "--json", "--seed", "1", "--rule", "max_turns=20"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert {row["step"] for row in result["ratings"]} == {32768, 65536, None}
    assert "left" in done.stderr
    assert load_agent(tmp_path / result["run"]).game.rules["max_turns"] == 20


def test_first_weights_that_name_code_are_not_rated_without_trust(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = RunFolder(shutil.copytree(tiny_run, "theirs"))
    Path("theirs/planted.py").write_text("open('ran', 'w')")
    header = read_header(run.checkpoint(512), CheckpointHeader).model_copy(
        update={"network": "planted.py:Net"}
    )
    write_tensors(run.init, header, read_tensors(run.checkpoint(512)))
    with pytest.raises(InputError, match=r"would run planted\.py:Net"):
        train(out=run.path, resume=True)
    assert not Path("ran").exists()
