import struct

import numpy as np
import pytest
import pyvips

from psfkit.files import LINEAR, SRGB, icc

CODES = np.linspace(0, 1, 1024)


def ramp(dtype):
    return np.arange(np.iinfo(dtype).max + 1, dtype=dtype)[None, :, None].repeat(3, axis=2)


def srgb_light(code):
    return np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)


@pytest.fixture(params=["sRGB", "linear", "gammas", "table", "flat ends"])
def tone(request, icc_profile):
    curves = {
        "gammas": (1.8, 2.2, 2.6),
        "table": (CODES**2.2,) * 3,
        "flat ends": ((1.2 * CODES - 0.1).clip(0, 1) ** 2,) * 3,
    }
    if request.param in curves:
        return icc.tone_curve(icc_profile(*curves[request.param]), 3)
    return {"sRGB": SRGB, "linear": LINEAR}[request.param]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_code_comes_back(tone, dtype):
    light = tone.decode(ramp(dtype))
    assert light.dtype == np.float32 and light.flags.c_contiguous
    assert (light[:, 0, 0] == 0).all() and (light[:, 0, -1] == 1).all()
    np.testing.assert_array_equal(tone.encode(light, dtype), ramp(dtype))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_integers_are_clipped(tone, dtype):
    light = np.array([[[-1e30, -0.1, -0.0, 1.001, 1e30]]], np.float32)
    white = np.iinfo(dtype).max
    assert tone.encode(light, dtype).ravel().tolist() == [0, 0, 0, white, white]


@pytest.mark.parametrize(("dtype", "slack"), [(np.uint8, 0.57), (np.uint16, 0.56)])
def test_codes_are_rounded_to_the_nearest(dtype, slack):
    codes = np.random.default_rng(0).random((1, 300, 500))
    result = SRGB.encode(srgb_light(codes), dtype)[..., 0]
    assert np.abs(result - codes[0] * np.iinfo(dtype).max).max() < slack


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_keep_values_outside_the_range(dtype):
    codes = np.array([-0.5, 0, 0.25, 1, 4], dtype)[None, :, None]
    light = SRGB.decode(codes)
    expected = np.sign(codes) * srgb_light(np.abs(codes.astype(float)))
    np.testing.assert_allclose(light.ravel(), expected.ravel(), rtol=1e-5)
    np.testing.assert_allclose(SRGB.encode(light, dtype), codes, rtol=1e-5)


def test_each_channel_has_its_own_curve(icc_profile):
    light = icc.tone_curve(icc_profile(1.8, 2.2, 2.6), 3).decode(ramp(np.uint8))[:, 0]
    expected = (np.arange(256) / 255) ** np.array([[1.8], [2.2], [2.6]])
    np.testing.assert_allclose(light, expected, rtol=5e-3)


def test_grey_profile_with_a_single_gamma(icc_profile):
    gamma_2 = b"curv" + struct.pack(">LLH", 0, 1, 512)
    light = icc.tone_curve(icc_profile(gamma_2), 1).decode(np.array([[[0.5], [2.0]]]))
    np.testing.assert_allclose(light.ravel(), [0.25, 4], rtol=1e-3)


def test_profile_of_tables_is_measured(icc_profile):
    corners = np.array(list(np.ndindex(2, 2, 2))) @ np.array(
        [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7445)]
    )
    matrix = (np.eye(3) * 65536).astype(">i4").tobytes()
    parts = [CODES**2 * 65535] * 3 + [corners * 32768] + [np.array([0, 65535])] * 3
    table = b"mft2" + bytes(4) + bytes([3, 3, 2, 0]) + matrix + struct.pack(">HH", 1024, 2)
    table += b"".join(np.rint(part).astype(">u2").tobytes() for part in parts)
    tone = icc.tone_curve(icc_profile(1.0, 1.0, 1.0, extra={b"A2B0": table}), 3)
    light = tone.decode(ramp(np.uint16))
    np.testing.assert_allclose(light[:, 0, 32768], 0.25, atol=1e-3)
    np.testing.assert_array_equal(tone.encode(light, np.uint16), ramp(np.uint16))


def test_well_known_curves_are_recognised(icc_profile):
    assert icc.tone_curve(bytes(pyvips.Image.profile_load("p3")), 3) is SRGB
    assert icc.tone_curve(icc_profile(1.0, 1.0, 1.0), 3) is LINEAR


def test_damaged_or_mismatched_profile_has_no_curve(icc_profile):
    assert icc.tone_curve(icc_profile(2.2, 2.2, 2.2)[:150], 3) is None
    assert icc.tone_curve(icc_profile(2.2), 3) is None
