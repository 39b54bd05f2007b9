from pathlib import Path

import pytest

import psfkit
from psfkit.files import plan

# A part of the example picture, with orientation 6 in both its own box and its EXIF.
HEIC = Path(__file__).with_name("turned.heic")
EXAMPLE = Path(__file__).parents[2] / "examples" / "sharp.webp"


def test_heic_is_read_as_it_lay_on_the_sensor_and_becomes_a_jpeg(tmp_path):
    photo, truth = psfkit.read(HEIC), psfkit.read(EXAMPLE).pixels[200:264, 200:296]
    assert psfkit.evaluate(photo.pixels, truth)["psnr"] > 30
    (job,) = plan([HEIC], tmp_path, overwrite=False)
    psfkit.write(job.target, photo)
    back = psfkit.read(tmp_path / "turned.jpg")
    assert (back.orientation, back.camera) == (6, "Maker Phone")
    assert back.metadata.icc == photo.metadata.icc != b""


def test_a_heic_that_is_cut_short_is_named(tmp_path):
    (tmp_path / "cut.heic").write_bytes(HEIC.read_bytes()[:-900])
    with pytest.raises(psfkit.PsfkitError, match=r"cut\.heic: is damaged"):
        psfkit.read(tmp_path / "cut.heic")


def test_without_the_extra_it_is_named(monkeypatch):
    monkeypatch.setattr("psfkit.errors.find_spec", lambda _: None)
    with pytest.raises(psfkit.PsfkitError, match="`heic` extra"):
        psfkit.read(HEIC)
