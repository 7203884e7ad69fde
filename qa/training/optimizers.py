"""Optimisers, the learning rate as a function of examples seen, and the moving average of the weights."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn, optim

from qa.config.schema import DECAY_SHARE, OptimizerConfig
from qa.system.device import is_static

MOMENTUM = 0.95
_ADAM_SIZE = 0.2  # the RMS of a typical Adam update, so that one learning rate serves both (Liu et al. 2025)
_NARROWEST = 8  # a narrower matrix is an output layer


def build_optimizer(config: OptimizerConfig, model: nn.Module, in_bf16: bool = False) -> optim.Optimizer:
    parameters = [each for each in model.parameters() if each.requires_grad]
    shared = config.model_dump(include={"lr", "eps", "weight_decay"}) | {"capturable": is_static(parameters[0].device)}
    adam: dict[str, Any] = shared | {"betas": (config.beta1, config.beta2)}
    if config.name == "adadelta":
        optimizer: optim.Optimizer = optim.Adadelta(parameters, foreach=True, **shared)
    elif config.name == "muon":
        optimizer = Muon(model, parameters, in_bf16, **adam)
    else:
        optimizer = (optim.Adam if config.name == "adam" else optim.AdamW)(parameters, fused=True, **adam)
    optimizer._warned_capturable_if_run_uncaptured = True  # plain steps come before any graph, and that is no mistake
    return optimizer


def learning_rate(config: OptimizerConfig, seen: int, batch: int, budget: int) -> float:
    """The rate for the `batch` examples after the first `seen`. Warm-up is QANet's: logarithmic, in 1,000 parts."""
    warmed = min(1.0, (seen + batch) / config.warmup) if config.warmup else 1.0
    spent = min(1.0, seen / budget)
    decay = {
        "constant": 1.0,
        "linear": 1 - spent,
        "cosine": (1 + math.cos(math.pi * spent)) / 2,
        "late_decay": min(1.0, (1 - spent) / DECAY_SHARE),
    }[config.schedule]
    return config.lr * math.log(1 + 999 * warmed, 1000) * decay


class WeightAverage:
    """Its `model` is the one that is evaluated and stored."""

    def __init__(self, model: nn.Module, decay: float) -> None:
        self.model = copy.deepcopy(model).eval()
        for module in self.model.modules():
            if isinstance(module, nn.RNNBase):
                module.flatten_parameters()  # a copy's weights lie apart, and cuDNN would gather them at every call
        self.decay = decay
        self._averages = [parameter.data for parameter in self.model.parameters()]
        self._weights = [parameter.data for parameter in model.parameters()]
        self._buffers = list(zip(self.model.buffers(), model.buffers(), strict=True))

    def share_at(self, step: int) -> float:
        """Of the newest weights. The decay ramps up, or the average would be mostly the random start for an epoch."""
        return 1 - min(self.decay, (1 + step) / (10 + step))

    def update(self, share: float | Tensor) -> None:
        if isinstance(share, Tensor):  # `_foreach_lerp_` would read it on the host
            changes = torch._foreach_sub(self._weights, self._averages)
            torch._foreach_mul_(changes, share)
            torch._foreach_add_(self._averages, changes)
        else:
            torch._foreach_lerp_(self._averages, self._weights, share)
        for copied, buffer in self._buffers:
            copied.copy_(buffer)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Each of [N, rows, columns] with its singular values brought near 1, by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(optim.AdamW):
    """Muon (Jordan et al. 2024) for the layers' matrices, and AdamW for everything else.

    torch's own Muon takes matrices only, and always computes in bf16, which most CPUs have to emulate.
    """

    def __init__(self, model: nn.Module, parameters: list[nn.Parameter], in_bf16: bool = False, **adam: Any) -> None:
        super().__init__(parameters, fused=True, **adam)
        self._step_supports_amp_scaling = False  # so the scaler, not the fused kernel, skips a step that overflowed
        self._type = torch.bfloat16 if in_bf16 else torch.float32
        layers = [module for module in model.modules() if isinstance(module, nn.Linear | nn.RNNBase)]
        self._by_shape: dict[torch.Size, list[Tensor]] = {}
        for matrix in dict.fromkeys(each for layer in layers for each in layer.parameters()):
            if matrix.ndim == 2 and min(matrix.shape) >= _NARROWEST:
                self._by_shape.setdefault(matrix.shape, []).append(matrix)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        gradients = {each: each.grad for same in self._by_shape.values() for each in same if each.grad is not None}
        for matrices in self._by_shape.values():
            if used := [matrix for matrix in matrices if matrix in gradients]:
                self._move(used, [gradients[matrix] for matrix in used])
        for matrix in gradients:
            matrix.grad = None  # so that AdamW passes over it
        loss = super().step(closure)
        for matrix, gradient in gradients.items():
            matrix.grad = gradient
        return loss

    def _move(self, matrices: list[Tensor], gradients: list[Tensor]) -> None:
        """Matrices of one shape, along Nesterov's look ahead."""
        for matrix in matrices:
            if not self.state[matrix]:
                self.state[matrix].update(step=matrix.new_zeros(()), momentum=torch.zeros_like(matrix))
        momenta = [self.state[matrix]["momentum"] for matrix in matrices]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        updates = orthogonalised(torch.stack(torch._foreach_lerp(gradients, momenta, MOMENTUM)).to(self._type))
        lr, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        size = lr * _ADAM_SIZE * max(matrices[0].shape) ** 0.5
        if isinstance(size, Tensor):  # `alpha` would be read on the host
            updates, size = (updates * size).contiguous(), 1
        torch._foreach_mul_(matrices, 1 - lr * decay)
        torch._foreach_sub_(matrices, updates.unbind(), alpha=size)
