import math
from importlib.util import find_spec

import numpy as np
import pytest
from skimage.metrics import normalized_root_mse, peak_signal_noise_ratio, structural_similarity

import psfkit


def test_scores_are_scikit_images(soft, sharp):
    scores = psfkit.evaluate(soft, sharp)
    ssim = structural_similarity(
        soft, sharp, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(sharp, soft), abs=1e-3)
    assert scores["ssim"] == pytest.approx(ssim, abs=1e-4)


def test_depth_does_not_matter_and_a_single_pixel_works():
    pixel = np.full((1, 1), 51, np.uint8)
    alike = {"psnr": math.inf, "ssim": 1, "ms_ssim": 1, "fsim": 1, "stress": 0, "nrmse": 0}
    assert psfkit.evaluate(pixel, pixel) == pytest.approx(alike | {"corr": 0}, abs=1e-4)
    assert psfkit.evaluate(pixel, np.full((1, 1), 0.3))["psnr"] == pytest.approx(20, abs=1e-3)


def test_integers_and_floats_score_alike(soft, sharp):
    deep = psfkit.evaluate((soft * np.uint16(257)).astype(">u2"), sharp[:, ::-1].copy()[:, ::-1])
    assert deep == pytest.approx(psfkit.evaluate(soft / 255, sharp / 255), abs=1e-4)


def test_other_sizes_are_refused(sharp):
    with pytest.raises(psfkit.PsfkitError, match="576x383"):
        psfkit.evaluate(sharp[1:], sharp)


def test_the_pixel_scores_are_their_definitions(soft, sharp):
    scores, a, b = psfkit.evaluate(soft, sharp), soft.ravel() / 255, sharp.ravel() / 255
    assert scores["nrmse"] == pytest.approx(normalized_root_mse(b, a), rel=1e-3)
    assert scores["corr"] == pytest.approx(np.corrcoef(a, b)[0, 1], abs=1e-4)
    assert scores["stress"] == pytest.approx(
        math.sqrt(1 - (a @ b) ** 2 / (a @ a) / (b @ b)), rel=1e-3
    )


def test_ms_ssim_and_fsim_are_piqs(sharp):
    """The values are from piq 0.8.0's multi_scale_ssim and fsim."""
    spoilt = np.roll(sharp // 32 * 32, (1, 2), (0, 1))
    scores = psfkit.evaluate(spoilt, sharp, ["ms_ssim", "fsim"])
    assert scores == pytest.approx({"ms_ssim": 0.7713, "fsim": 0.8238}, abs=1e-3)


def test_lpips_orders_blurs_or_names_its_extra(soft, sharp):
    if not find_spec("lpips"):
        with pytest.raises(psfkit.PsfkitError, match="`lpips` extra"):
            psfkit.evaluate(soft, sharp, ["lpips"])
        return
    halfway = ((soft.astype(int) + sharp) // 2).astype(np.uint8)
    far, near, none = (
        psfkit.evaluate(x, sharp, ["lpips"])["lpips"] for x in (soft, halfway, sharp)
    )
    assert far > near > none == 0
