"""The one place where a loss becomes a step. It works alike on any threads, learners and device."""

import collections
import contextlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from ..networks.running import is_host
from ..runtime.errors import InputError, TronoWarning
from .optimizers import in_layout_of, is_main, trained_weights
from .parallel.machine import Threads
from .parallel.team import Team

Stats = dict[str, Tensor | float]
Loss = Callable[..., Tensor | tuple[Tensor, Stats]]


class Gradients:
    """Those of one learner of a `team`. Optimisers come by their names, as `find_optimizers` gives them."""

    def __init__(self, team: Team, threads: Threads) -> None:
        self._team = team
        self._threads = threads
        self._stats = collections.defaultdict[str, list[Any]](list)
        self._reached: set[Optimizer] = set()  # the further ones whose weights the latest loss depends on
        self._averaged = False  # whether the gradients are the team's already
        self._graph_checked = False
        self._stepped: set[Optimizer] = set()

    def compute(self, optimizers: Mapping[str, Optimizer], loss: Loss, columns: Sequence[Any]) -> Stats:
        """Set the gradient of the optimisers' weights to that of `loss(*columns)`, a mean over rows."""
        optimizers = _stepped_together(optimizers)
        weights = trained_weights(*optimizers.values())
        count = min(self._threads.count, len(columns[0])) if columns else 1

        def differentiate(share: int) -> tuple[Sequence[Tensor | None], Stats]:
            found = loss(*(column[_rows_of(share, count, len(column))] for column in columns))
            total, stats = found if isinstance(found, tuple) else (found, {})
            self._check_graph(total, weights)
            gradients = torch.autograd.grad(total / count, weights, allow_unused=True)
            stats = stats | {"loss": total}
            return gradients, {name: torch.as_tensor(value).detach() for name, value in stats.items()}

        shares = self._threads.map(differentiate, range(count))
        sums = _add_up(weights, [gradients for gradients, _ in shares])
        if count:  # a learner with no rows adds nothing, and must still step with the others
            further = (optimizer for name, optimizer in optimizers.items() if not is_main(name))
            self._reached = {one for one in further if not sums.keys().isdisjoint(trained_weights(one))}
        for weight in trained_weights(*self._due(optimizers)):
            weight.grad = sums[weight] if weight in sums else torch.zeros_like(weight)

        names = shares[0][1] if shares else ()
        means: Stats = {name: sum(stats[name] for _, stats in shares) / count for name in names}
        for name, value in means.items():
            self._stats[name].append(value)
        return means

    def apply(
        self, optimizers: Mapping[str, Optimizer], max_norm: float, check: Callable[[Tensor], None]
    ) -> None:
        """Average the gradients over the learners, clip them together, and step.

        `check` sees the norm before a weight can be spoilt.
        """
        due = self._due(_stepped_together(optimizers))
        self._stepped.update(due)
        weights = trained_weights(*due)
        self._average(weights)
        norm = torch.nn.utils.get_total_norm([weight.grad for weight in weights if weight.grad is not None])
        check(norm)
        if not is_host(norm.device) or norm + 1e-6 >= max_norm:  # or else torch would multiply all by 1
            torch.nn.utils.clip_grads_with_norm_(weights, max_norm, norm)
        self._step(due)
        self._stats["grad_norm"].append(norm)

    @contextlib.contextmanager
    def watching(self, optimizers: Mapping[str, Optimizer]) -> Iterator[None]:
        """Surrounds a rollout's updates. A plain `backward()` and `step()` keep the learners alike too."""
        self._stats.clear()
        with contextlib.ExitStack() as hooks:
            for optimizer in optimizers.values():
                hooks.enter_context(optimizer.register_step_pre_hook(self._before_step))
            yield

    def means(self) -> dict[str, float]:
        """Of each number that this rollout's losses gave, over all learners. Only the first gets them."""
        own = {name: float(sum(numbers)) / len(numbers) for name, numbers in self._stats.items()}
        everyones = self._team.hand_in(own, "the end of train()")
        if not everyones:
            return {}
        return {name: float(np.mean([means[name] for means in everyones if name in means])) for name in own}

    def warn_of_idle(self, optimizers: Mapping[str, Optimizer]) -> None:
        for name in optimizers.keys() - _stepped_together(optimizers).keys():
            if optimizers[name] not in self._stepped:
                warnings.warn(
                    f"self.{name} takes no step, since self.optimizer trains its weights; "
                    "to train with it instead, make it self.optimizer, or a list of several",
                    TronoWarning,
                    stacklevel=2,
                )

    def _due(self, optimizers: Mapping[str, Optimizer]) -> list[Optimizer]:
        return [one for name, one in optimizers.items() if is_main(name) or one in self._reached]

    def _step(self, optimizers: Sequence[Optimizer]) -> None:
        self._averaged = True
        try:
            for optimizer in optimizers:
                optimizer.step()
        finally:
            self._averaged = False

    def _before_step(self, optimizer: Optimizer, *_: Any) -> None:
        self._stepped.add(optimizer)
        if not self._averaged:
            self._average(trained_weights(optimizer))

    def _average(self, weights: Sequence[Tensor]) -> None:
        self._team.all_reduce([weight.grad for weight in weights if weight.grad is not None])

    def _check_graph(self, loss: Any, weights: Sequence[Tensor]) -> None:
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            raise InputError(f"a loss must be a tensor of one number that has a gradient, not {loss!r:.80}")
        if self._graph_checked:
            return
        self._graph_checked = True
        for stray in _parameters_behind(loss) - set(weights):
            warnings.warn(
                f"the loss uses parameters that are not trained, of shape {tuple(stray.shape)}; "
                "pass them to self.optimizer.add_param_group, or freeze them with requires_grad_(False)",
                TronoWarning,
                stacklevel=2,
            )
            break


def _stepped_together(optimizers: Mapping[str, Optimizer]) -> dict[str, Optimizer]:
    """A further optimiser that shares weights with an earlier one is left to its algorithm to step."""
    if len(optimizers) == 1:
        return dict(optimizers)
    together = {}
    taken: set[Tensor] = set()
    for name, optimizer in optimizers.items():
        weights = trained_weights(optimizer)
        if is_main(name) or taken.isdisjoint(weights):
            together[name] = optimizer
            taken.update(weights)
    return together


def _add_up(weights: Sequence[Tensor], shares: Sequence[Sequence[Tensor | None]]) -> dict[Tensor, Tensor]:
    """The threads' sum for each weight that has a gradient, in memory that no other weight's shares."""
    sums = {}
    seen = set()
    for weight, *gradients in zip(weights, *shares, strict=True):
        parts = [gradient.to_dense() for gradient in gradients if gradient is not None]
        if not parts:
            continue
        total = in_layout_of(weight, parts[0])
        # For `a + b`, autograd gives both weights one tensor, which must not be added to or clipped twice.
        memory = total.untyped_storage()
        sums[weight] = total.clone() if memory in seen else total, parts[1:]
        seen.add(memory)
    for total, others in sums.values():  # only now, when every copy has been made
        for other in others:
            total += other
    return {weight: total for weight, (total, _) in sums.items()}


def _parameters_behind(loss: Tensor) -> set[Tensor]:
    parameters: set[Tensor] = set()
    waiting: list[Any] = [loss.grad_fn]
    seen = {None}
    while waiting:
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            waiting += [before for before, _ in node.next_functions]
            if isinstance(getattr(node, "variable", None), torch.nn.Parameter):
                parameters.add(node.variable)
    return parameters


def _rows_of(share: int, count: int, rows: int) -> slice:
    """As `numpy.array_split` cuts."""
    size, larger = divmod(rows, count)
    start = share * size + min(share, larger)
    return slice(start, start + size + (share < larger))
