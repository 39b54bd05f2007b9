import math

import numpy as np
import pytest
import torch

import psfkit
from psfkit import PsfkitError
from psfkit.optics.mtf import mtf, pixel_mtf
from psfkit.training.charts import discs, edge, squares

FLAT = {"tilt": (0, 0), "barrel": 0, "shading": 0}


def shot(charts, turn_deg=5, frame_px=(200, 260), **scene):
    return charts.light(frame_px=frame_px, turn_deg=turn_deg, **FLAT | {"pattern": edge} | scene)


def gap(charts, result, angle_deg, colour="green"):
    """Return the largest error up to Nyquist, against the closed form."""
    frequency = torch.tensor([f for f in result["frequency"] if f <= 0.5])
    angle = math.radians(angle_deg)
    lens = charts.otf(frequency * math.cos(angle), frequency * math.sin(angle)).abs()
    wanted = lens[("red", "green", "blue").index(colour)] * pixel_mtf(frequency, angle_deg)
    return float((torch.tensor(result[colour][: len(frequency)]) - wanted).abs().max())


@pytest.mark.parametrize("turn_deg", [5, -8, 93, 185, 21])
def test_the_response_is_the_lens_times_the_pixel(charts, turn_deg):
    result = psfkit.sfr(charts.srgb(shot(charts, turn_deg), 0.001))
    assert max(gap(charts, result, turn_deg, colour) for colour in ("red", "green", "blue")) < 0.015
    assert result["slant_deg"] == pytest.approx(abs((turn_deg + 45) % 90 - 45), abs=0.05)
    assert np.interp(result["mtf50"], result["frequency"], result["sfr"]) == pytest.approx(0.5)


def test_a_mosaic_is_measured_on_its_samples(charts):
    cell = np.array([[0, 1], [1, 2]])
    raw = psfkit.RawPhoto(charts.samples(shot(charts), cell, 0.0005), cell, 256, 4095)
    assert max(gap(charts, psfkit.sfr(raw), 5, colour) for colour in ("red", "green")) < 0.015


def test_a_bent_edge_is_followed(charts):
    bent = shot(charts, pattern=lambda x, y: x + 0.004 * y * y)
    assert gap(charts, psfkit.sfr(charts.srgb(bent, 0.001)), 5) < 0.015


def test_the_edge_is_found_among_others(charts):
    picture = charts.srgb(shot(charts, frame_px=(900, 600), pattern=squares, pitch_px=170), 0.001)
    result = psfkit.sfr(picture)
    assert result["region"][2] < 170
    assert gap(charts, result, 5 if result["direction"] == "vertical" else 95) < 0.02
    left, top, *_ = psfkit.sfr(picture, crop=(500, 300, 400, 300))["region"]
    assert left >= 500 and top >= 300


@pytest.mark.parametrize("pitch_px", [45, 70, 100, 150, 250])
def test_no_corner_is_taken_for_an_edge(charts, pitch_px):
    light = shot(charts, frame_px=(520, 400), pattern=squares, pitch_px=pitch_px)
    result = psfkit.sfr(charts.srgb(light, 0.001))
    assert gap(charts, result, 5 if result["direction"] == "vertical" else 95) < 0.04


@pytest.mark.parametrize("shading", [-0.25, 0.15])
def test_shading_is_taken_out(charts, shading):
    light = shot(charts, paper=0.7, ink=0.18) * (1 + shading * torch.linspace(-1, 1, 200))
    assert gap(charts, psfkit.sfr(charts.srgb(light, 0.001)), 5) < 0.02


def test_the_stated_noise_is_that_between_shots(charts):
    light = shot(charts, ink=0.2)
    results = [psfkit.sfr(charts.srgb(light, 0.02, seed)) for seed in range(8)]
    scatter = np.array([one["sfr"][28:37] for one in results]).std(0, ddof=1).mean()
    assert results[0]["noise"] == pytest.approx(scatter, rel=0.4)


def test_a_colour_without_light_has_no_curve(charts):
    picture = charts.srgb(shot(charts), 0.001) * np.uint8([1, 1, 0])
    result = psfkit.sfr(picture)
    assert "blue" not in result and gap(charts, result, 5) < 0.015


def test_the_chart_and_the_edge_agree(charts, chart_light):
    kernel = torch.tensor(psfkit.calibrate(charts.srgb(chart_light), grid=(1, 1)).kernels())
    result = psfkit.sfr(charts.srgb(shot(charts), 0.002))
    frequency = torch.tensor(result["frequency"][:64])
    chart = mtf(kernel[0, 0, 1], frequency, 5) * pixel_mtf(frequency, 5)
    assert (chart - torch.tensor(result["green"][:64])).abs().max() < 0.03


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda c: shot(c, 0), "slanted by 0.0 degrees"),
        (lambda c: shot(c, 45, (60, 60)), "no slanted edge|too close|few distances"),
        (lambda c: shot(c, paper=1.2), "clipped"),
        (lambda c: shot(c, paper=1.2).clamp(max=0.7), "bright side is clipped"),
        (lambda c: shot(c) - 0.1, "dark side is clipped"),
        (lambda c: c.noisy(shot(c, frame_px=(120, 40), ink=0.3), 0.12), "nois"),
        (lambda c: shot(c, frame_px=(500, 500), pattern=discs(), pitch_px=130), "edge"),
        (lambda c: torch.full((3, 90, 90), 0.4), "no slanted edge"),
        (lambda c: torch.linspace(0.1, 0.8, 200).expand(3, 100, -1), "no slanted edge"),
        (lambda c: torch.ones(3, 1, 1), "no slanted edge"),
    ],
)
def test_what_cannot_be_measured_is_refused(charts, make, message):
    with pytest.raises(PsfkitError, match=message):
        light = make(charts)
        psfkit.sfr(charts.srgb(light, 0.005 * (light < 0.7)))


def test_the_iso_reference_program_agrees(reference_data):
    folder = reference_data / "real" / "edges"
    table = np.loadtxt(folder / "h_edge_sfr.csv", delimiter=",", skiprows=1)[:63]
    result = psfkit.sfr(folder / "h_edge.tif", linear=True)
    for column, name in enumerate(("red", "green", "blue", "sfr"), 1):
        assert np.interp(table[:, 0], result["frequency"], result[name]) == pytest.approx(
            table[:, column], abs=0.01
        )
    assert result["mtf50"] == pytest.approx(
        np.interp(0.5, table[30:0:-1, 4], table[30:0:-1, 0]), rel=0.01
    )
