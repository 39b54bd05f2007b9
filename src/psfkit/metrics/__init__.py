"""How close a picture is to a reference. Both are codes (..., C, H, W): 0..1, or integers."""

from psfkit.metrics.features import fsim
from psfkit.metrics.perceptual import lpips
from psfkit.metrics.pixels import correlation, nrmse, psnr, stress
from psfkit.metrics.structure import ms_ssim, ssim

__all__ = ["correlation", "fsim", "lpips", "ms_ssim", "nrmse", "psnr", "ssim", "stress"]
