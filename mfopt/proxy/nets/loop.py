"""One training loop, whose schedule is fitted to a number of steps or to the time allowed."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal, Self

import torch
from torch import Tensor, nn

from mfopt.errors import MfoptError
from mfopt.proxy.nets.soap import Soap
from mfopt.threads import adapt_threads, limit_threads

Clock = Callable[[], float]
Update = Callable[[float], None]
"""Applies the gradients at a learning rate."""

WARM_UP_STEPS, STEPS_PER_BASIS = 30, 40
WINDOW, COLLAPSE = 200, 4.0  # steps, and the growth of their mean loss


@dataclass(frozen=True)
class Budget:
    """Training ends after `steps`, or when `clock` reaches `deadline`, whichever comes first."""

    steps: float = math.inf
    deadline: float = math.inf
    clock: Clock = time.perf_counter

    @classmethod
    def of(cls, seconds: float | None, clock: Clock = time.perf_counter) -> Self:
        """So many seconds from now, or no limit."""
        if seconds is not None and not 0 < seconds < math.inf:
            raise MfoptError(f"the time allowed must be above 0 seconds and finite, not {seconds:g}")
        return cls(deadline=clock() + (seconds or math.inf), clock=clock)

    def or_steps(self, steps: int) -> Self:
        """These steps, if the budget has no limit."""
        return replace(self, steps=steps) if min(self.steps, self.deadline) == math.inf else self

    def fractions(self) -> Iterator[float]:
        """How much of the budget is spent, before each step. There is always one step."""
        start, step, spent = self.clock(), 0, 0.0
        while spent < 1:
            yield spent
            step += 1
            spent = max(step / self.steps, (self.clock() - start) / max(self.deadline - start, 1e-9))


def best_device(device: str | None = None) -> torch.device:
    """The one named, else a CUDA GPU if torch sees one."""
    return torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's generators, and give the caller's back afterwards."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def shuffled_batches(count: int, size: int, device: torch.device) -> Iterator[Tensor]:
    """Indices, epoch after epoch without end."""
    while True:
        yield from torch.randperm(count, device=device).split(size)


def _nadam(model: nn.Module) -> Update:
    optimizer = torch.optim.NAdam(model.parameters(), foreach=True)

    def update(rate: float) -> None:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()

    return update


def _soap(model: nn.Module) -> Update:
    """A linear layer's weights and biases count as one matrix. Any other parameter must be a stack of matrices."""
    layers = [module for module in model.modules() if isinstance(module, nn.Linear)]
    moves = [layer.weight.new_zeros(layer.out_features, layer.in_features + 1) for layer in layers]
    optimizers = [Soap(move, STEPS_PER_BASIS) for move in moves]
    stacks = [(each, Soap(each, STEPS_PER_BASIS)) for each in model.parameters() if each.ndim == 3]

    @torch.no_grad()
    def update(rate: float) -> None:
        for layer, move, optimizer in zip(layers, moves, optimizers, strict=True):
            assert layer.weight.grad is not None and layer.bias.grad is not None
            move.zero_()
            optimizer.step(torch.column_stack([layer.weight.grad, layer.bias.grad]), rate)
            layer.weight.add_(move[:, :-1])
            layer.bias.add_(move[:, -1])
        for stack, optimizer in stacks:
            assert stack.grad is not None
            optimizer.step(stack.grad, rate)

    return update


class _Guard:
    """At the paper's rate, a long run can kill all of a network's units, and leave it a constant for good."""

    def __init__(self, model: nn.Module) -> None:
        self._model, self._least = model, math.inf
        self._losses: list[float] = []
        self._latest = self._sound = copy.deepcopy(model.state_dict())

    def undid_collapse(self, loss: float) -> bool:
        """Take in a step's loss. If its window's mean is far above the least so far, go back to before that one."""
        self._losses.append(loss)
        if len(self._losses) < WINDOW:
            return False
        mean, self._losses = sum(self._losses) / WINDOW, []
        if collapsed := mean > COLLAPSE * self._least:
            self._model.load_state_dict(self._sound)
        elif mean < self._least:
            self._least, self._sound = mean, self._latest
        self._latest = copy.deepcopy(self._model.state_dict())
        return collapsed


@limit_threads()
@torch.enable_grad()
def train(
    model: nn.Module, loss: Callable[[], Tensor], budget: Budget, optimizer: Literal["nadam", "soap"], rate: float
) -> int:
    """Lower `loss`, which draws its own batch, and return the number of steps.

    NAdam's rate falls from `rate` to 0 along a cosine. SOAP's has a short rise, and falls along a line. A collapse
    is undone, and halves the rate.
    """
    make_update = _nadam if optimizer == "nadam" else _soap
    update, guard, steps = make_update(model), _Guard(model), 0
    model.train()
    for steps, spent in enumerate(adapt_threads(budget.fractions()), 1):
        model.zero_grad()
        value = loss()
        if not value.isfinite():
            raise MfoptError(f"training diverged at step {steps}; try another seed")
        value.backward()
        share = (1 + math.cos(math.pi * spent)) / 2 if optimizer == "nadam" else min(steps / WARM_UP_STEPS, 1 - spent)
        update(rate * share)
        if guard.undid_collapse(value.item()):
            update, rate = make_update(model), rate / 2
    model.eval()
    return steps
