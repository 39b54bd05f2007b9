import math

import pytest
import torch

from psfkit import Eye, UsageError
from psfkit.optics.ellipse import ellipse_psf
from psfkit.optics.eye import chromatic_focus, eye_psf
from psfkit.optics.kernels import centroid, enclosing_radius
from psfkit.optics.mtf import mtf
from psfkit.optics.otf import centred_axis
from psfkit.optics.prescription import parse_zernike

SCREEN = {"distance_cm": 50, "ppi": 125}


def spread(kernel):
    """Return the long axis's angle in degrees, with y down, and its length over the short one's."""
    points = centred_axis(len(kernel)) + 1j * centred_axis(len(kernel))[:, None]
    core = kernel * (kernel > 0.1 * kernel.max())
    uneven, even = (core * points.square()).sum(), (core * points.abs().square()).sum()
    ratio = ((even + uneven.abs()) / (even - uneven.abs()).clamp(min=1e-6)).sqrt()
    return math.degrees(uneven.angle()) / 2 % 180, float(ratio)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ({"sphere": "-2,25"}, {"sphere": -2.25}),
        ({"sphere": "\u22122.25"}, {"sphere": -2.25}),
        ({"sphere": " \u2013 2.25 D"}, {"sphere": -2.25}),
        ({"sphere": "+0.75"}, {"sphere": 0.75}),
        ({"sphere": "Plano", "cylinder": "DS", "axis": "-"}, {"sphere": 0}),
        ({"sphere": -3, "cylinder": "+1", "axis": 20}, {"sphere": -2, "cylinder": -1, "axis": 110}),
        ({"sphere": 0, "cylinder": -1, "axis": "x180"}, {"sphere": 0, "cylinder": -1, "axis": 0}),
        (
            {"sphere": 0, "cylinder": 1, "axis": "090\u00b0"},
            {"sphere": 1, "cylinder": -1, "axis": 0},
        ),
    ],
)
def test_every_spelling_is_the_same_eye(typed, clean):
    assert Eye(**typed, **SCREEN) == Eye(**clean, **SCREEN)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"sphere": "-225"}, r"is it -2\.25"),
        ({"sphere": "-025"}, r"is it -0\.25"),
        ({"sphere": "short"}, "must be a number"),
        ({"sphere": math.nan}, "must be from"),
        ({"sphere": -1, "cylinder": -1}, "needs its axis"),
        ({"sphere": -1, "cylinder": -1, "axis": 200}, "0 to 180"),
        ({"sphere": -1, "zernike": {4: 0.1}, "zernike_pupil_mm": 5}, "from 6 to 65"),
        ({"sphere": -1, "zernike": {12: 0.1}}, "measured over"),
    ],
)
def test_a_bad_prescription_names_its_fault(typed, message):
    with pytest.raises(UsageError, match=message):
        Eye(**typed, **SCREEN)


def test_zernike_terms_are_read_with_either_decimal_sign():
    assert parse_zernike("Z7=0,12, 12 = \u22120.05") == {7: 0.12, 12: -0.05}
    with pytest.raises(UsageError, match="once each"):
        parse_zernike("7=0.1 7=0.2")


def test_defocus_follows_distance_and_age():
    assert Eye(sphere=-2, **SCREEN).defocus() == 0
    assert Eye(sphere=-3.5, **SCREEN).defocus() == -1.5
    assert Eye(sphere=2, age=20, **SCREEN).defocus() == 0
    assert Eye(sphere=2, age=65, **SCREEN).defocus() == 4
    assert Eye(sphere=-4, age=56, **SCREEN).focus_range_cm == (20, 25)


def test_the_eye_focuses_about_two_dioptres_apart_across_the_spectrum():
    assert chromatic_focus(700) - chromatic_focus(400) == pytest.approx(2.1, abs=0.05)


def test_a_large_defocus_gives_the_geometric_disc_and_blue_is_worst_for_a_myope():
    eye = Eye(sphere=-6, **SCREEN)
    red, green, blue = enclosing_radius(eye_psf(eye)[:, None], 0.5).flatten().tolist()
    radius = (4 - chromatic_focus(542)) * 3.5 / 2000 / eye.pixel_rad
    assert green == pytest.approx(radius / math.sqrt(2), rel=0.06)
    assert red < green < blue


def test_a_small_pupil_in_focus_gives_the_diffraction_mtf():
    eye = Eye(sphere=-0.5, pupil_mm=1.5, distance_cm=200, ppi=110)
    frequency = torch.tensor([0.1, 0.2])
    share = frequency / eye.pixel_rad / (1.5e-3 / 542e-9)
    wanted = 2 / math.pi * (share.acos() - share * (1 - share**2).sqrt())
    assert mtf(eye_psf(eye)[1], frequency) == pytest.approx(wanted, abs=0.06)


@pytest.mark.parametrize("axis", [0, 30, 90, 125])
def test_the_meridian_of_the_axis_has_the_spheres_power(axis):
    """The sphere is in focus here, so the blur lies across the axis, in both models."""
    physical = eye_psf(Eye(sphere=-2, cylinder=-2.5, axis=axis, **SCREEN))[1]
    for kernel in (physical, ellipse_psf(0, -2.5, axis)):
        angle, ratio = spread(kernel)
        assert abs((angle - axis) % 180 - 90) < 2 and ratio > 4


def test_the_papers_ellipse_has_the_area_of_its_geometry():
    radii = (d * 3.5 / 2000 / (math.radians(12) / 512) for d in (2, 3))
    assert 1 / ellipse_psf(-2, -1, 40).max() == pytest.approx(math.pi * math.prod(radii), rel=0.01)


def test_coma_makes_the_spot_lopsided_without_moving_it():
    kernels = eye_psf(Eye(sphere=-2, zernike={8: 0.5}, zernike_pupil_mm=5, pupil_mm=5, **SCREEN))
    green = kernels[1]
    assert centroid(green).abs().max() < 0.05
    assert (green - green.flip(1)).abs().sum() > 10 * (green - green.flip(0)).abs().sum() + 0.1
