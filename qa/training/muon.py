"""Muon (Jordan et al. 2024) for the layers' matrices, and AdamW for everything else."""

from typing import Any

import torch
from torch import Tensor, nn, optim

MOMENTUM = 0.95
_ADAM_SIZE = 0.2  # the RMS of a typical Adam update, so that one learning rate serves both (Liu et al. 2025)
_NARROWEST = 8  # a narrower matrix is an output layer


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
    """torch's own Muon takes matrices only, and always computes in bf16, which most CPUs have to emulate."""

    def __init__(self, model: nn.Module, parameters: list[nn.Parameter], in_bf16: bool = False, **adam: Any) -> None:
        super().__init__(parameters, fused=True, **adam)
        self._step_supports_amp_scaling = False  # so the scaler, not the fused kernel, skips a step that overflowed
        self._type = torch.bfloat16 if in_bf16 else torch.float32
        layers = [module for module in model.modules() if isinstance(module, nn.Linear | nn.RNNBase)]
        self._by_shape: dict[torch.Size, list[nn.Parameter]] = {}
        for matrix in dict.fromkeys(each for layer in layers for each in layer.parameters()):
            if matrix.ndim == 2 and min(matrix.shape) >= _NARROWEST:
                self._by_shape.setdefault(matrix.shape, []).append(matrix)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        lr, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for shape, matrices in self._by_shape.items():
            if used := [matrix for matrix in matrices if matrix.grad is not None]:
                updates = orthogonalised(torch.stack([self._take_gradient(matrix) for matrix in used]).to(self._type))
                for matrix, update in zip(used, updates, strict=True):
                    matrix.mul_(1 - lr * decay).sub_(update, alpha=lr * _ADAM_SIZE * max(shape) ** 0.5)
        return super().step(closure)

    def _take_gradient(self, matrix: nn.Parameter) -> Tensor:
        """Nesterov's look ahead. AdamW then finds no gradient here, and passes over the matrix."""
        gradient, matrix.grad = matrix.grad, None
        assert gradient is not None
        state = self.state[matrix]
        if not state:
            state.update(step=torch.zeros((), device=matrix.device), momentum=torch.zeros_like(matrix))
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
