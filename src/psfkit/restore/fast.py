"""The fast method: one deconvolution, applied only where the photograph has detail to restore."""

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.restore.evidence import Evidence

P = dict(g=0.1, k=1.0, lim=8.0)


def restore_fast(evidence: Evidence, border: int) -> tuple[Tensor, Tensor]:
    """Return the root code of the tiles and of the result, less `border` on every side."""
    code, sharp = evidence.deconvolved([P["g"]], border)
    return code, sharp
