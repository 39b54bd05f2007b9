"""Kernels from other tools: arrays (rows, columns, channels, k, k), or one kernel (k, k)."""

import os
from tokenize import TokenError

import numpy as np
import torch
from torch import Tensor

from psfkit.errors import PsfkitError, naming
from psfkit.optics.kernels import centroid, resized

LARGEST_KERNEL_PX = 255
LARGEST_BYTES = 256 << 20  # of a profile
LEAST_SUM = 0.02  # of a kernel's absolute values; under it the lobes all but cancel


def open_kernels(path: str | os.PathLike[str]) -> np.ndarray:
    """Return the array in a .npy file, mapped rather than read."""
    with naming(path):
        try:
            with np.errstate(over="raise"):
                return np.lib.format.open_memmap(path, "r")
        # The header is a Python literal, so Python's own parser may fail on it.
        except (ValueError, TypeError, ArithmeticError, SyntaxError, TokenError) as error:
            cause = str(error).partition("\n")[0]
            raise PsfkitError(f"is not a whole .npy file of numbers ({cause})") from error


def checked_kernels(array: np.ndarray) -> Tensor:
    """Return kernels (rows, columns, C, k, k) that sum to 1, with k odd and no padding of zeros.

    `array` may be mapped from a file: it is checked a node at a time before memory is taken.
    """
    array = np.asarray(array)
    if array.dtype.kind not in "fiub":
        raise PsfkitError(f"kernels must be real numbers, not {array.dtype}")
    nodes = array[None, None, None] if array.ndim == 2 else array
    if (
        nodes.ndim != 5
        or nodes.shape[2] not in (1, 3)
        or nodes.shape[3] != nodes.shape[4]
        or not nodes.size
    ):
        raise PsfkitError(
            f"kernels must be shaped (rows, columns, 1 or 3, k, k) or (k, k), not {array.shape}"
        )
    middle, reach = nodes.shape[-1] // 2, 0
    for row, column in np.ndindex(nodes.shape[:2]):
        node, where = nodes[row, column], f"the kernel in row {row}, column {column}"
        if not np.isfinite(node).all():
            raise PsfkitError(f"{where} holds NaN or infinity")
        if np.abs(node).max() > np.finfo(np.float32).max:
            raise PsfkitError(f"{where} holds values too large to add up")
        totals = node.sum((1, 2), dtype=float)
        if (totals <= LEAST_SUM * np.abs(node).sum((1, 2), dtype=float)).any():
            raise PsfkitError(f"{where} sums to zero or less, so it passes no light")
        used = np.flatnonzero(node.any((0, 1)) | node.any((0, 2)))
        reach = max(reach, int(np.abs(used - middle).max()))
        if 2 * reach + 1 > LARGEST_KERNEL_PX:
            raise PsfkitError(
                f"{where} is {2 * reach + 1} px wide; the limit is {LARGEST_KERNEL_PX}"
            )
        if nodes[..., 0, 0].size * (2 * reach + 1) ** 2 * 4 > LARGEST_BYTES:
            raise PsfkitError(f"the kernels would make a profile of over {LARGEST_BYTES >> 20} MB")
    kept = slice(middle - reach, middle + reach + 1)
    trimmed = nodes[..., kept, kept].astype(float)
    trimmed /= trimmed.sum((-2, -1), keepdims=True)
    kernels = resized(torch.from_numpy(trimmed).float(), 2 * reach + 1)
    if centroid(kernels).abs().max() > reach + 0.5:
        raise PsfkitError("a kernel's centre of mass lies outside it: is a background left in it?")
    return kernels
