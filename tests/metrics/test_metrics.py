import math

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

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


def test_other_sizes_are_refused(sharp):
    with pytest.raises(psfkit.PsfkitError, match="576x383"):
        psfkit.evaluate(sharp[1:], sharp)
