"""Least squares within the screen's range, by over-relaxed ADMM.

It minimises the sum over eyes e of  w_e |H_e x - target|^2  for 0 <= x <= 1.
"""

import torch
from torch import Tensor

from psfkit.display.canvas import Canvas

PENALTY = 0.02
RELAXATION = 1.8


class Admm:
    """The filters for a canvas and the eyes' weights (E,). A state is the picture plus its dual."""

    def __init__(self, canvas: Canvas, weights: Tensor, penalty: float = PENALTY) -> None:
        self.canvas, self.shape, transfer = canvas, canvas.shape, canvas.transfer
        power = torch.tensordot(weights, transfer.real.square() + transfer.imag.square(), 1)
        self.matched = torch.tensordot(weights.to(transfer.dtype), transfer, 1).conj() / (
            power + penalty
        )
        self.kept = penalty / (power + penalty)

    def solve(
        self,
        target: Tensor,
        steps: int,
        state: Tensor | None = None,
        relaxation: Tensor | float = RELAXATION,
    ) -> Tensor:
        """Return the state after so many steps; clipped to 0..1, it is the picture to show."""
        relaxation = torch.as_tensor(relaxation, device=target.device)
        spectrum = torch.fft.rfft2(target)
        wanted = spectrum * self.matched
        for _ in range(steps):
            if state is None:  # the target is within range, and its spectrum is at hand
                state = torch.fft.irfft2(wanted.addcmul(spectrum, self.kept), self.shape)
                continue
            shown = self.canvas.mirror(state.clamp(0, 1))
            spectrum = torch.fft.rfft2(torch.lerp(state, shown, 2))
            torch.view_as_real(spectrum).mul_(self.kept[..., None]).add_(torch.view_as_real(wanted))
            state.addcmul_(torch.fft.irfft2(spectrum, self.shape).sub_(shown), relaxation)
        assert state is not None
        return state
