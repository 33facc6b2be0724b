"""GPUs, Macs and Windows, as far as they can be pretended."""

import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
import torch

from trono.agents.loading import Loader
from trono.arena.games.roster import Roster
from trono.networks.devices import find_device
from trono.runtime import InputError, TronoWarning, processes
from trono.runtime.executor import open_executor
from trono.training import SelfPlayPPO
from trono.training.parallel import exchange
from trono.training.parallel.machine import Threads, shape_team
from trono.training.studies.dispatch import usual_workers


@pytest.fixture
def gpus(monkeypatch):
    """Two Pascal cards, which this process knows as 5 and 3."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    for module in (torch.accelerator, torch.cuda):
        monkeypatch.setattr(module, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_100", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (6, 1))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GTX 1080")
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda device: SimpleNamespace(uuid=device.index)
    )


def test_an_old_card_or_driver_is_told_with_its_remedy(gpus, monkeypatch):
    for name in ("cuda", "auto"):
        with pytest.raises(InputError, match=r"GTX 1080 has compute capability 6\.1.*needs 7\.5.*cu126"):
            find_device(name)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 6))
    assert find_device("cuda:1") == torch.device("cuda", 1)
    with pytest.raises(InputError, match="sees 2 GPUs"):
        find_device("cuda:2")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)
    with pytest.raises(InputError, match=r"driver 580.*cu126"):
        find_device("cuda")


def test_workers_take_the_gpus_in_turn(gpus, tmp_path):
    def own_gpu():
        (tmp_path / str(os.getpid())).touch()
        while len(list(tmp_path.iterdir())) < 3:  # so that each worker takes one task
            threading.Event().wait(0.01)
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with open_executor(3, device="cuda") as pool:
        futures = [pool.submit(own_gpu) for _ in range(3)]
        assert sorted(future.result() for future in futures) == ["3", "5", "5"]


@pytest.mark.parametrize(
    ("device", "workers"), [("cpu", 16), ("cuda", 2), ("auto", 2), ("cuda:1", 1), ("mps", 1)]
)
def test_a_sweep_has_one_run_on_a_gpu(gpus, monkeypatch, device, workers):
    monkeypatch.setattr("trono.training.studies.dispatch.usable_cores", lambda: 16)
    config = SimpleNamespace(device=device, learners=None, actors=None, threads=1)
    assert usual_workers([SimpleNamespace(config=config)]) == workers


def test_a_machine_that_only_sends_games_away_needs_no_gpu(throne):
    roster = Roster(Loader(throne, "cuda"), plays_here=False)
    assert roster.enter(["champion"])[0].fingerprint
    rebuild, arguments = roster.__reduce__()
    assert rebuild(*arguments).loader.device == "cuda"


def test_apples_gpu_gets_one_thread_at_a_time(throne):
    assert shape_team(SelfPlayPPO.Settings(), throne, torch.device("mps")).threads == 1
    threads = Threads(3, at_once=False)
    with threads.running():
        assert threads.map(lambda _: threading.get_ident(), range(3)) == [threading.get_ident()] * 3


def test_nccl_is_ended_and_leaves_no_variable_behind(gpus, monkeypatch):
    made = []

    class Group:
        def __init__(self, *_):
            self.variables = {name: value for name, value in os.environ.items() if "NCCL" in name}
            made.append(self)

        def abort(self):
            made.remove(self)

    def beside(other_gpu):
        def gather(value, _):
            return [value, ("", other_gpu)]

        return exchange.Exchange(0, ("", "127.0.0.1"), gather)

    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: True)
    monkeypatch.setattr(torch.distributed, "ProcessGroupNCCL", Group, raising=False)
    apart = beside("1")
    assert apart.on_one_machine(torch.device("cuda", 0))
    assert made[0].variables["TORCH_NCCL_ASYNC_ERROR_HANDLING"] == "2"
    assert "NCCL_SOCKET_IFNAME" in made[0].variables
    apart.close()
    assert not made
    assert not [name for name in os.environ if "NCCL" in name]
    with pytest.warns(TronoWarning, match="through the CPU, since some share a GPU"):
        beside("0").on_one_machine(torch.device("cuda", 0))


def test_on_windows_a_child_is_out_of_reach_of_ctrl_c(monkeypatch):
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 512, raising=False)
    monkeypatch.setattr(subprocess, "Popen", lambda _, **options: options)
    assert processes._start([sys.executable])["creationflags"] == 512
