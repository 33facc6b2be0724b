"""The code of docs/tracking.md, on local stores only, with the trackers' own reporting off."""

import json
import re
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from trono.training import train

PAGE = (Path(__file__).parents[2] / "docs" / "tracking.md").read_text(encoding="utf-8")
SHARED, WANDB, MLFLOW = re.findall(r"^```py\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.fixture
def follow(tiny, tmp_path, monkeypatch):
    """Runs a part of the page on a tiny run. Gives its names, and the curves as TensorBoard has them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_MODE", "offline")
    for name in ("STATS", "META", "MACHINE_INFO"):
        monkeypatch.setenv(f"WANDB_X_DISABLE_{name}", "true")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / name))
    small = tiny | {"total_timesteps": 1024, "eval_games": 2, "rules.max_turns": 4, "gamma": 0.75}

    def follow(code):
        names = {}
        exec(SHARED, names)
        names["train"] = lambda recipe, **options: train(recipe, small, **options)
        exec(code, names)
        events = EventAccumulator(str(names["run"].path / "tensorboard")).Reload()
        curves = {tag: {e.step: e.value for e in events.Scalars(tag)} for tag in events.Tags()["scalars"]}
        assert {"train/loss", "eval/elo_vs_greedy"} <= curves.keys()
        return names, curves

    return follow


def test_wandb_gets_every_curve_the_closing_elo_and_the_hyperparameters(package, follow):
    package("wandb")
    names, curves = follow(WANDB)
    names["wandb"].teardown()
    from wandb.proto.wandb_internal_pb2 import Record

    def plain(items):
        return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}

    history, facts = [], {}
    for record in map(Record.FromString, records(next(Path("wandb").glob("offline-run-*/*.wandb")))):
        history += [plain(record.history.item)] if record.history.item else []
        facts |= plain(record.config.update) | plain(record.summary.update)
    for tag, curve in curves.items():
        assert {row["_step"]: row[tag] for row in history if tag in row} == pytest.approx(curve, rel=1e-5)
    assert (facts["gamma"], facts["closing_elo"]) == (0.75, names["closing_elo"](names["run"]))


def records(path):
    """Of a LevelDB log: blocks of 32 kB, in which each piece has a checksum, a length and a kind."""
    content, place, record = path.read_bytes(), 7, b""
    while place + 7 <= len(content):
        length, kind = int.from_bytes(content[place + 4 : place + 6], "little"), content[place + 6]
        record += content[place + 7 : (place := place + 7 + length)]
        place += left if (left := -place % 32768) < 7 else 0
        if kind in (1, 4):  # a whole record, or its last piece
            yield record
            record = b""


def test_mlflow_gets_every_curve_the_closing_elo_and_the_hyperparameters(package, follow):
    package("mlflow")
    names, curves = follow(MLFLOW)
    tracked, client = names["mlflow"].last_active_run(), names["mlflow"].MlflowClient()
    for tag, curve in curves.items():
        history = client.get_metric_history(tracked.info.run_id, tag)
        assert {point.step: point.value for point in history} == pytest.approx(curve, rel=1e-5)
    assert tracked.data.params["gamma"] == "0.75"
    assert tracked.data.metrics["closing_elo"] == names["closing_elo"](names["run"])
    with names["mlflow"].start_run() as other:
        names["log_to_mlflow"]({"league/score_as_white//home/me/../my runs//a@9/": 0.5}, 1)
    assert list(client.get_run(other.info.run_id).data.metrics.values()) == [0.5]
