"""Codings of linear light in which equal steps look about equally large."""

import torch
from torch import Tensor

ROOT_TOE = 1e-3  # keeps the slope of the square root finite in black, near that of sRGB
ROOT_FLOOR = 1e-6


def srgb_encode(light: Tensor) -> Tensor:
    """Return the sRGB code (IEC 61966-2-1) of linear light."""
    curve = 1.055 * (light.clamp(min=0.0031308).log() / 2.4).exp() - 0.055
    return torch.where(light > 0.0031308, curve, 12.92 * light)


def srgb_decode(code: Tensor) -> Tensor:
    """Return the linear light of an sRGB code."""
    curve = (((code.clamp(min=0.04045) + 0.055) / 1.055).log() * 2.4).exp()
    return torch.where(code > 0.04045, curve, code / 12.92)


def srgb_slope(light: Tensor, code: Tensor) -> Tensor:
    """Return how fast the sRGB code rises with the light, given both."""
    return (code.clamp(min=0.04045) + 0.055).div_(light.clamp(min=0.0031308)).div_(2.4)


def root_encode(light: Tensor) -> Tensor:
    """Return the root code: close to sRGB, cheaper, and shot noise is even in it."""
    return (light + ROOT_TOE).clamp_(min=ROOT_FLOOR).sqrt_()


def root_decode(code: Tensor) -> Tensor:
    """Return the linear light of a root code."""
    return code.clamp(min=0).square() - ROOT_TOE


def between(values: Tensor, limits: tuple[float, float]) -> Tensor:
    """Return how far values lie from the first limit to the second, within 0..1."""
    return ((values - limits[0]) / (limits[1] - limits[0])).clamp_(0, 1)
