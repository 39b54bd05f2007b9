import csv
import math
import re
from dataclasses import replace

import numpy as np
import pytest

import psfkit
from psfkit import PsfkitError

FRAME_PX = (900, 600)


def lens(radial=1.0, across=1.0, lean=0.0, red_px=0.0, **names):
    """Return a profile of Gaussians, with these sigmas along and across the radius."""
    place = (np.arange(15) - 7 + 1j * (np.arange(10)[:, None] - 4.5)) * 60 / math.hypot(450, 300)
    place, axis = place[..., None, None, None], np.arange(-9, 10)
    offset = red_px * place * np.array([1, 0, 0])[:, None, None]
    z = (
        (axis + 1j * axis[:, None] - offset)
        * np.exp(-1j * np.angle(place))
        / (1 + lean * place.real)
    )
    kernels = np.exp(-((z.real / radial) ** 2 + (z.imag / across) ** 2) / 2)
    return psfkit.Profile.from_kernels(kernels, FRAME_PX, **names)


def mtf50_of(sigma):
    frequency = np.linspace(0.5, 0, 501)
    return np.interp(
        0.5, np.exp(-2 * (np.pi * sigma * frequency) ** 2) * np.sinc(frequency), frequency
    )


def test_the_figures_are_the_closed_forms():
    (entry,) = psfkit.report(lens(radial=2, red_px=1.5), pitch_um=4)
    curves, summary = entry["curves"], entry["summary"]
    assert curves["tangential"]["mtf50"][7] == pytest.approx(mtf50_of(2), rel=0.02)
    assert curves["sagittal"]["mtf50"][7] == pytest.approx(mtf50_of(1), rel=0.02)
    assert summary["astigmatism"] == pytest.approx(1 - mtf50_of(2) / mtf50_of(1), abs=0.02)
    assert curves["red_offset_px"][8] == pytest.approx(1.2, abs=0.02)
    assert summary["mtf50_corner_lpmm"] == pytest.approx(250 * summary["mtf50_corner"], abs=0.01)
    assert summary["decentring"] < 0.005 and summary["coverage"] == summary["confidence"] == 1


def test_a_lens_that_is_softer_on_one_side_is_decentred():
    wanted = 2 * (mtf50_of(0.86) - mtf50_of(1.14)) / (mtf50_of(0.86) + mtf50_of(1.14))
    assert psfkit.report(lens(lean=0.215))[0]["summary"]["decentring"] == pytest.approx(
        wanted, abs=0.02
    )


def test_what_was_not_measured_is_shown_and_keeps_no_limit(tmp_path):
    discs = np.zeros((10, 15), int)
    discs[2:8, 5:10] = 9
    partial = replace(lens(), made={"discs": [discs.tolist()]})
    (entry,) = psfkit.report(partial, tmp_path / "a.html", limits={"min_mtf50_corner": 0.01})
    assert entry["summary"]["coverage"] == 0.2 and entry["maps"]["mtf50"][0][0] is None
    assert (entry["result"], entry["failed"]) == ("fail", ["mtf50_corner was not measured"])
    assert "not covered" in (tmp_path / "a.html").read_text()


@pytest.mark.parametrize("kernels", [np.ones((1, 1)), np.ones((30, 40, 1, 3, 3))])
def test_any_profile_has_a_page(tmp_path, kernels):
    psfkit.report(psfkit.Profile.from_kernels(kernels, (5000, 40)), tmp_path / "a.html")
    assert not re.search(
        r"\bnan\b|None", re.sub('base64,[^"]*', "", (tmp_path / "a.html").read_text())
    )


def test_names_stay_text_and_the_page_loads_nothing(tmp_path):
    profile = lens(lens='=1+1"><script>alert(1)</script>', camera="{{ 7 * 7 }}<b>")
    psfkit.report([profile, profile], tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "{{ 7 * 7 }}&lt;b&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    psfkit.report(profile, tmp_path / "a.csv")
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert row["lens"] == "'" + profile.lens


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no limits"),
        ("mtf50_corner = 0.1", "no limit 'mtf50_corner'"),
        ("min_mtf50_corner = 0,1", "line 1.*TOML"),
        ('min_mtf50_corner = "0.1"', "must be a number"),
        ("min_mtf50_corner = nan", "must be a number"),
        pytest.param("min_coverage = " + "9" * 400, "must be a number", id="beyond floats"),
        pytest.param("min_coverage = " + "[" * 2000, "TOML", id="endless brackets"),
        ("min_mtf50_corner_lpmm = 30", "--pitch-um"),
    ],
)
def test_limits_that_could_be_misread_are_refused(tmp_path, text, message):
    (tmp_path / "limits.toml").write_text(text)
    with pytest.raises(PsfkitError, match=message):
        psfkit.report(lens(), limits=tmp_path / "limits.toml")
