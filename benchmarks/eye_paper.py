"""The precompensation paper's Tables 3 and 4, and its choice of loss (section 3.5)."""

import time
from importlib.util import find_spec

import numpy as np
import torch
from eye_pictures import Pairs, print_rows, seen_coded

import psfkit
from psfkit.api.evaluation import METRICS
from psfkit.display import methods
from psfkit.display.networks.adaptation import combined_loss
from psfkit.metrics import correlation, ms_ssim, nrmse
from psfkit.optics.otf import convolve_periodic

METHODS = ("none", *["olimp"] * bool(find_spec("olimp")), *methods.METHODS)
SCORES = [name for name in METRICS if name != "psnr" and (name != "lpips" or find_spec("lpips"))]
ERRORS = ("stress", "nrmse", "lpips")  # shown as 1 less the score, as in the paper
LOSSES = {
    "CORR": lambda a, b: 1 - correlation(a, b),
    "MS-SSIM": lambda a, b: 1 - ms_ssim(a, b),
    "NRMSE": nrmse,
    "equation 6": combined_loss,
}
LOSS_STEPS, LOSS_RATE, LOSS_SIDE_PX = 150, 0.05, 256


def _planes(picture: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(picture).permute(2, 0, 1).contiguous() / 255


def _codes(planes: torch.Tensor) -> np.ndarray:
    return (255 * planes.detach()).round().byte().permute(1, 2, 0).numpy()


def _olimp(picture: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    from olimp.precompensation.optimization.montalto_fista import montalto

    whole = torch.zeros(picture.shape[:2])
    whole[: len(kernel), : len(kernel)] = torch.from_numpy(kernel)
    whole = whole.roll((-(len(kernel) // 2),) * 2, (0, 1))
    return _codes(montalto(_planes(picture)[None], whole[None, None])[0])


def _shown(method: str, picture: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    if method in ("none", "olimp"):
        return picture if method == "none" else _olimp(picture, kernel)
    return psfkit.precompensate(picture, psf=kernel, coded=True, method=method)


def quality(pictures: dict[str, Pairs], names: list[str]) -> None:
    rows = []
    for method in names:
        scores = {
            category: [
                psfkit.evaluate(seen_coded(_shown(method, one, kernel), kernel), one, SCORES)
                for one, kernel in pairs
            ]
            for category, pairs in pictures.items()
        }
        every = [one for group in scores.values() for one in group]
        means = {name: np.mean([one[name] for one in every]) for name in SCORES}
        cells = [np.mean([one["ms_ssim"] for one in group]) for group in scores.values()]
        cells += [1 - mean if name in ERRORS else mean for name, mean in means.items()]
        rows.append([method, *(f"{cell:.4f}" for cell in cells)])
    labels = ["1-" * (name in ERRORS) + name.upper().replace("_", "-") for name in SCORES]
    print_rows(["Method", *(f"MS-SSIM, {name}" for name in pictures), *labels], rows)


def times(pictures: dict[str, Pairs], names: list[str]) -> None:
    pairs, seconds = [*pictures["photos"][:4], pictures["text"][0], pictures["icons"][0]], {}
    for method in (name for name in names if name != "none"):
        _shown(method, pairs[0][0][:64, :64], np.ones((3, 3), np.float32) / 9)  # loads the code
        started = time.perf_counter()
        for pair in pairs:
            _shown(method, *pair)
        seconds[method] = (time.perf_counter() - started) / len(pairs)
    peer = seconds.get("olimp", np.nan)
    rows = [[name, f"{1000 * s:.0f}", f"{peer / s:.1f}"] for name, s in seconds.items()]
    print_rows(["Method", "ms", "x olimp's speed"], rows)


def losses(pictures: dict[str, Pairs]) -> None:
    """Optimise the picture itself under each loss, and score what the paper judged by eye."""
    rows = []
    for name, loss in LOSSES.items():
        scores = []
        for picture, kernel in (*pictures["photos"][:2], pictures["icons"][0]):
            target = _planes(picture[:LOSS_SIDE_PX, :LOSS_SIDE_PX])
            kernels, shown = torch.from_numpy(kernel)[None], target.clone().requires_grad_()
            optimiser = torch.optim.Adam([shown], LOSS_RATE)
            for _ in range(LOSS_STEPS):
                optimiser.zero_grad()
                loss(convolve_periodic(shown, kernels), target).backward()
                optimiser.step()
                shown.data.clamp_(0, 1)
            seen = convolve_periodic(shown.detach(), kernels)
            error = seen - target
            colour = 255 * (error - error.mean(0)).square().mean().sqrt()
            contrast = seen.mean(0).std() / target.mean(0).std()
            scores.append([ms_ssim(seen, target), nrmse(seen, target), contrast, colour])
        rows.append([name, *(f"{cell:.3f}" for cell in torch.tensor(scores).mean(0))])
    print_rows(["Loss", "MS-SSIM", "NRMSE", "Contrast kept", "Colour error, codes"], rows)
