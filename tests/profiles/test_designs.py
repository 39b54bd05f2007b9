import json
import math

import numpy as np
import pytest
import torch

import psfkit
from psfkit import PsfkitError, UsageError
from psfkit.optics.kernels import centroid, radius_rms
from psfkit.optics.mtf import mtf
from psfkit.profiles.designs.loading import load_design

FRAME_PX, SENSOR_MM = (300, 200), (1.2, 0.8)


def singlet(path, glass="___BLANK 1 0 1.6 5000", unit=("MM", 1), more="", encoding="utf-8"):
    """Write a lens of 100 mm with its flat side behind, and a stop 20 mm in front."""
    scale = unit[1]
    surfaces = [
        "CURV 0\nDISZ INFINITY",
        f"STOP\nCURV 0\nDISZ {20 / scale}",
        f"CURV {scale / 60}\nDISZ {4 / scale}\nGLAS {glass}\n{more}",
        f"CURV 0\nDISZ {97.5 / scale}",
        "CURV 0\nDISZ 0",
    ]
    head = f"MODE SEQ\nUNIT {unit[0]}\nFNUM 5 0\nGCAT SCHOTT\nFTYP 0 0 2 1\n"
    head += "XFLN 0 0\nYFLN 0 10\nWAVM 1 0.5876 1\nPWAV 1"
    path.write_text(
        "\n".join([head, *(f"SURF {n}\n{one}" for n, one in enumerate(surfaces))]), encoding
    )
    return path


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    path = singlet(tmp_path_factory.mktemp("design") / "a.zmx", "___BLANK 1 0 1.6 60")
    return path, psfkit.import_design(path, (1500, 1000), (24, 16), f_number=8)


def test_a_small_stop_gives_the_diffraction_limit(tmp_path):
    profile = psfkit.import_design(singlet(tmp_path / "a.zmx"), FRAME_PX, SENSOR_MM, f_number=16)
    frequency = torch.linspace(0.05, 0.4, 8)
    share = (frequency / 4 * 16 * torch.tensor([[0.56], [0.515]])).clamp(max=1)
    wanted = (2 / math.pi * (share.acos() - share * (1 - share**2).sqrt())).mean(0)
    for angle in (0, 45, 90):
        kernel = torch.tensor(profile.kernels((1, 1)))[0, 0, 1]
        assert (mtf(kernel, frequency, angle) - wanted).abs().max() < 0.015
    assert profile.settings[0].focal_mm == pytest.approx(100, abs=0.01) and profile.pitch_um == 4


@pytest.mark.filterwarnings("ignore")
def test_the_corner_has_optilands_own_spot_turned_to_face_the_axis(wide):
    path, profile = wide
    optic, place = load_design(path).optic, torch.tensor([[1450.0, 1000 * 8.5 / 9]])
    radius = torch.view_as_complex(place - torch.tensor([750, 500]))[0]
    optic.set_aperture("imageFNO", 8)
    height = math.degrees(math.atan(float(radius.abs()) * 0.016 / 100)) / 10
    red, blue = (
        np.mean([optic.trace(0, height, nm, 12).y.mean() for nm in band]) / 0.016
        for band in ((0.64, 0.595), (0.48, 0.44))
    )
    axis, rays = (optic.trace(0, h, 0.54, 40, "uniform") for h in (0, height))
    shift = -np.polyfit(axis.M / axis.N, axis.y, 1)[0]  # to the smallest spot on the axis
    rays.x, rays.y = rays.x + shift * rays.L / rays.N, rays.y + shift * rays.M / rays.N
    kernels = profile.settings[0].field.kernels_at(place)[0]
    offsets = torch.view_as_complex(centroid(kernels)) * radius.sgn().conj()
    assert complex(offsets[0] - offsets[2]) == pytest.approx(red - blue, rel=0.04)
    along, across = (
        mtf(kernels[1], torch.tensor([0.02]), math.degrees(radius.angle()) + a) for a in (0, 90)
    )
    assert along < across and rays.y.std() > rays.x.std()
    assert radius_rms(kernels[1]) == pytest.approx(
        math.hypot(rays.x.std(), rays.y.std()) / 0.016, rel=0.1
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_inches_utf16_and_json_give_the_same_lens(wide, tmp_path):
    path, profile = wide
    (tmp_path / "a.json").write_text(json.dumps(load_design(path).optic.to_dict()))
    singlet(tmp_path / "b.ZMX", "___BLANK 1 0 1.6 60", ("IN", 25.4), encoding="utf-16")
    for name in ("a.json", "b.ZMX"):
        other = psfkit.import_design(tmp_path / name, (1500, 1000), (24, 16), f_number=8)
        assert np.abs(other.kernels(size=21) - profile.kernels(size=21)).max() < 2e-3


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        ({"glass": "SECRET-7 0 0 1.5 40"}, {}, "Surface 2: glass SECRET-7 is not in"),
        ({"glass": "N-BK 0 0 1.5 40"}, {}, "glass N-BK is not in"),
        ({"glass": "N-BK7 0 0 1.6 40"}, {}, "surface 2 has the glass N-BK7,"),
        ({"glass": "N-SF6 0 0 1.5 40"}, {}, "from its own image plane"),
        ({"glass": "MIRROR"}, {}, "mirror"),
        ({"more": "TYPE BINARY_2"}, {}, "binary_2"),
        ({"more": "OBSC 0 3 0"}, {}, "obscuration"),
        ({}, {"f_number": 2}, "opens to f/5"),
        ({}, {"sensor_mm": (120, 80), "frame_px": (3000, 2000)}, "covers a circle of 35.9 mm"),
    ],
)
def test_a_design_that_would_be_wrong_is_refused(tmp_path, design, options, message):
    options = {"frame_px": FRAME_PX, "sensor_mm": SENSOR_MM} | options
    with pytest.raises(PsfkitError, match=message):
        psfkit.import_design(singlet(tmp_path / "a.zmx", **design), **options)


@pytest.mark.parametrize("name", ["a.zmx", "a.json"])
@pytest.mark.parametrize("text", ["", "[1]", "{}", "SURF 0\nSURF 1\nSURF 2\nCURV x"])
def test_what_is_no_design_is_named(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(PsfkitError, match=f"{name}: (is damaged|has no surfaces)"):
        psfkit.import_design(tmp_path / name, FRAME_PX, SENSOR_MM)


@pytest.mark.filterwarnings("ignore")
def test_the_stop_may_set_the_aperture_but_must_be_there(wide, tmp_path):
    text, path = wide[0].read_text(), tmp_path / "a.zmx"
    path.write_text(text.replace("FNUM 5 0", "FLOA").replace("STOP", "STOP\nDIAM 10 1"))
    assert load_design(path).f_number == pytest.approx(5, abs=0.001)
    path.write_text(text.replace("STOP", ""))
    with pytest.raises(PsfkitError, match="stop"):
        psfkit.import_design(path, FRAME_PX, SENSOR_MM)


def test_pixels_must_be_square(wide):
    with pytest.raises(UsageError, match="same shape"):
        psfkit.import_design(wide[0], (6000, 4000), (24, 36))


def test_red_lies_outwards_in_every_quadrant(wide):
    red = centroid(torch.tensor(wide[1].kernels((2, 2))))[:, :, 0]
    assert red.sign().tolist() == [[[-1, -1], [1, -1]], [[-1, 1], [1, 1]]]
