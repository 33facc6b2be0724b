"""Averaging gradients over learners: in shared memory on each machine, and by gloo or NCCL between them."""

import contextlib
import datetime
import os
import shutil
import socket
import tempfile
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import psutil
import torch
from torch import Tensor, distributed

from ...runtime.errors import TronoError, TronoWarning
from ...runtime.processes import environment

NETWORK_TIMEOUT = datetime.timedelta(minutes=2)  # all have just met, so only a lost machine takes so long
_IN_MEMORY = "/dev/shm"


class Exchange:
    """`gather` is the team's. It also serves as the barrier between the stages of a sum."""

    def __init__(self, rank: int, place: tuple[str, str], gather: Callable[[Any, str], list[Any]]) -> None:
        self._rank = rank
        self._machine, self._address = place
        self._gather = gather
        self._neighbours: list[int] = []  # the ranks that share memory with this one, itself among them
        self._size = 0
        self._machines = 0
        self._group: Any = None
        self._on_gpus = False
        self._environment = contextlib.ExitStack()
        self._boards: dict[int, Tensor] = {}  # by length: a row for each neighbour, and one for the sum

    def average(self, tensors: Sequence[Tensor]) -> None:
        self._meet(tensors[0].device)
        sizes = [tensor.numel() for tensor in tensors]
        purpose = f"a sum of {sum(sizes):,} numbers"
        if self._on_gpus:
            total = torch.cat([tensor.reshape(-1).float() for tensor in tensors])
            self._gather(None, purpose)
            self._reduce_across(total)
        else:
            *rows, total = self._board(sum(sizes))
            place = self._neighbours.index(self._rank)
            for part, tensor in zip(rows[place].split(sizes), tensors, strict=True):
                part.view(tensor.shape).copy_(tensor)
            self._gather(None, purpose)
            # Each neighbour adds up one stretch of all the rows.
            ours, first, *others = (row.tensor_split(len(rows))[place] for row in (total, *rows))
            torch.add(first, others[0] if others else 0, out=ours)
            for other in others[1:]:
                ours += other
            self._gather(None, purpose)
            if self._machines > 1:
                self._reduce_across(total)
                self._gather(None, purpose)
        for part, tensor in zip(total.split(sizes), tensors, strict=True):
            torch.div(part.view(tensor.shape).to(tensor.device), self._size, out=tensor)

    def copy_from_first(self, tensors: Sequence[Tensor]) -> None:
        """For learners on one machine, and tensors of `float32`."""
        sizes = [tensor.numel() for tensor in tensors]
        parts = self._board(sum(sizes))[0].split(sizes)
        for part, tensor in zip(parts, tensors, strict=True):
            if not self._rank:
                part.view(tensor.shape).copy_(tensor)
        self._gather(None, "the first learner's weights")
        for part, tensor in zip(parts, tensors, strict=True):
            if self._rank:
                tensor.copy_(part.view(tensor.shape))
        self._gather(None, "the first learner's weights")

    def on_one_machine(self, device: torch.device) -> bool:
        self._meet(device)
        return self._machines == 1

    def close(self) -> None:
        self._boards.clear()
        if self._on_gpus and self._group:
            # All sums have been waited for. A shutdown in good order would wait for a learner that is lost.
            self._group.abort()
        self._group = None
        self._environment.close()

    def _board(self, length: int) -> Tensor:
        if length not in self._boards:
            self._boards[length] = self._share_memory(len(self._neighbours) + 1, length)
        return self._boards[length]

    def _meet(self, device: torch.device) -> None:
        if self._machines:
            return
        gpu = str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else None
        machines, gpus = zip(*self._gather((self._machine, gpu), "meeting"), strict=True)
        # NCCL refuses two learners on one GPU.
        self._on_gpus = None not in gpus and len(set(gpus)) == len(gpus) and distributed.is_nccl_available()
        if any(gpus) and not self._on_gpus:
            cause = "some share a GPU" if distributed.is_nccl_available() else "this PyTorch lacks NCCL"
            warnings.warn(f"the learners' gradients go through the CPU, since {cause}", TronoWarning, 2)
        self._size = len(machines)
        self._machines = len(set(machines))
        self._neighbours = [rank for rank, machine in enumerate(machines) if machine == self._machine]
        # Between machines, the first learner of each speaks for it.
        members = list(range(len(gpus))) if self._on_gpus else sorted(set(map(machines.index, machines)))
        if len(members) > 1:
            self._group = self._join(members)

    def _join(self, members: list[int]) -> Any:
        store = None
        where = ("", 0)
        if not self._rank:
            listener = socket.create_server((self._address, 0))  # torch's own would be on every interface
            where = listener.getsockname()[:2]
            store = distributed.TCPStore(
                where[0], where[1], is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
            )
        where = self._gather(where, "meeting")[0]
        if self._rank not in members:
            return None
        # At 2, NCCL ends its group when a learner is lost. By default it would end this process too.
        wanted = {"TORCH_NCCL_ASYNC_ERROR_HANDLING": "2"}
        for interface, addresses in psutil.net_if_addrs().items():
            if any(address.address == self._address for address in addresses):
                wanted |= {"GLOO_SOCKET_IFNAME": interface, "NCCL_SOCKET_IFNAME": interface}
        unset = {name: value for name, value in wanted.items() if name not in os.environ}
        self._environment.enter_context(environment(unset))
        store = store or distributed.TCPStore(where[0], where[1], timeout=NETWORK_TIMEOUT)
        kind: Any = distributed.ProcessGroupNCCL if self._on_gpus else distributed.ProcessGroupGloo
        return kind(store, members.index(self._rank), len(members), NETWORK_TIMEOUT)

    def _reduce_across(self, total: Tensor) -> None:
        try:
            if self._group:
                self._group.allreduce([total]).wait()
        except RuntimeError as error:
            self._gather(None, "a failed sum")  # which names any learner that has died
            raise TronoError(f"the learners could not exchange their gradients: {error}") from error

    def _share_memory(self, rows: int, length: int) -> Tensor:
        """A matrix of zeros that all learners of this machine see."""
        count = rows * length
        first = self._neighbours[0]
        purpose = f"sharing {length:,} numbers"
        # A container's shared memory is small, and running out of it would end the process unannounced.
        roomy = os.path.isdir(_IN_MEMORY) and shutil.disk_usage(_IN_MEMORY).free > 16 * count
        with tempfile.TemporaryDirectory(
            dir=_IN_MEMORY if roomy else None, ignore_cleanup_errors=True
        ) as folder:
            path = os.path.join(folder, "trono")
            if self._rank == first:
                torch.from_file(path, shared=True, size=count)
            shared = torch.from_file(self._gather(path, purpose)[first], shared=True, size=count)
            self._gather(None, purpose)  # once all have mapped it, no crash can leave it behind
        return shared.view(rows, length)
