import tracemalloc

import numpy as np
import pytest
import tifffile

import psfkit
from psfkit import PsfkitError, UsageError
from psfkit.files import DumpLayout
from psfkit.files.camera import demosaicing

SAMPLES = np.random.default_rng(0).integers(0, 4096, (48, 72)).astype(np.uint16)
GBRG = [[1, 2], [0, 1]]


def test_a_dng_keeps_its_mosaic_levels_and_exif(write_dng, tmp_path):
    exposure = [(33437, "2I", 1, (28, 10)), (37386, "2I", 1, (35, 1)), (50713, "H", 2, (2, 2))]
    blacks = [100, 110, 120, 130]
    raw = psfkit.read_raw(write_dng(tmp_path / "é.DNG", SAMPLES, GBRG, blacks, 4000, exposure))
    assert np.array_equal(raw.samples, SAMPLES) and raw.mosaic.tolist() == GBRG
    assert (raw.camera, raw.focal_mm, raw.f_number) == ("Maker Model 1", 35, 2.8)
    wanted = (SAMPLES - np.tile(np.reshape(blacks, (2, 2)), (24, 36))) / (4000 - 130)
    assert np.allclose(raw.light()[0], wanted, atol=1e-6)


def test_margins_and_the_default_crop_are_cut_off(write_dng, tmp_path):
    area = [(50829, "H", 4, (2, 4, 48, 72)), (50719, "H", 2, (4, 2)), (50720, "H", 2, (60, 42))]
    raw = psfkit.read_raw(write_dng(tmp_path / "a.dng", SAMPLES, GBRG, more=area))
    assert raw.origin_px == (8, 4) and raw.mosaic.tolist() == GBRG
    assert np.array_equal(raw.samples, SAMPLES[4:46, 8:68])


def test_black_levels_keep_their_fractions_and_count_from_an_odd_active_area(write_dng, tmp_path):
    more = [(50829, "H", 4, (1, 2, 47, 72)), (50713, "H", 2, (2, 2))]
    path = write_dng(tmp_path / "a.dng", SAMPLES, GBRG, [0] * 4, more=more)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags[50714].overwrite((255, 4, 257, 4, 281, 4, 283, 4), dtype="2I")
    raw = psfkit.read_raw(path)
    assert raw.origin_px == (2, 2) and raw.mosaic.tolist() == GBRG[::-1]
    assert raw.black.tolist() == [[70.25, 70.75], [63.75, 64.25]]


@pytest.mark.parametrize("lights", [(17, 21), (21, 17), (17, 20)])
def test_of_two_colour_matrices_the_one_for_daylight_develops(write_dng, tmp_path, lights):
    def developed(*more):
        path = write_dng(tmp_path / "a.dng", SAMPLES, GBRG, more=more)
        return psfkit.read_raw(path).sensing.to_srgb

    lamp, day = ([part for n in (9, k, 0, 1, 9, k, 0, 1, 9) for part in (n, 10)] for k in (-4, 1))
    both = [(50778 + n, "H", 1, light) for n, light in enumerate(lights)]
    both += [(50721 + n, "2i", 9, lamp if light == 17 else day) for n, light in enumerate(lights)]
    assert np.allclose(developed(*both), developed((50721, "2i", 9, day)))


def test_a_tall_frame_takes_little_memory_and_shows_no_bands(write_dng, tmp_path, monkeypatch):
    y, x = np.mgrid[:3000, :200]
    samples = (1500 + 1000 * np.sin(y / 3 + x / 7)).astype(np.uint16)
    path = write_dng(tmp_path / "a.dng", samples, GBRG)
    with monkeypatch.context() as patch:
        patch.setattr(demosaicing, "BAND_CELLS", len(samples))
        whole = psfkit.read(path).pixels
    tracemalloc.start()
    psfkit.write(tmp_path / "b.dng", photo := psfkit.read(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.3 * whole.nbytes
    assert np.abs(photo.pixels.astype(int) - whole).max() < 20


def test_a_linear_dng_has_three_planes(write_dng, tmp_path):
    planes = np.stack([SAMPLES, SAMPLES // 2, SAMPLES // 3], 2)
    raw = psfkit.read_raw(write_dng(tmp_path / "a.dng", planes, black=[0, 0, 0]))
    assert raw.mosaic is None and np.allclose(raw.light(), planes.transpose(2, 0, 1) / 4095)


def test_a_real_dng(reference_data):
    raw = psfkit.read_raw(reference_data / "real" / "raw" / "colorchart.dng")
    assert raw.samples.shape == (1156, 1734) and raw.mosaic.tolist() == [[0, 1], [1, 2]]
    light = raw.light()[0]
    assert light[::2, 1::2].mean() == pytest.approx(light[1::2, ::2].mean(), rel=0.01)


@pytest.mark.parametrize("length", [0, 40, 3000])
def test_a_raw_that_is_cut_short_is_refused(write_dng, tmp_path, length):
    path = write_dng(tmp_path / "a.dng", SAMPLES, GBRG)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(PsfkitError, match=r"a\.dng: is damaged"):
        psfkit.read_raw(path)


@pytest.mark.parametrize(
    ("data", "layout", "wanted"),
    [
        ("01 02 03 ff", "8", [1, 2, 3, 255]),
        ("0100 ff03 0002 0000", "10", [1, 1023, 512, 0]),
        ("0001 0fff 0200 0000", "12,big", [1, 4095, 512, 0]),
        ("ff 00 80 01 1b", "10,mipi", [1023, 2, 513, 4]),
        ("ab 12 3c ff 00 1f", "12,mipi", [0xABC, 0x123, 0xFFF, 1]),
        ("ff 00 00 01 7f 20 0c", "14,mipi", [16383, 1, 2, 67]),
    ],
)
def test_dumps_are_unpacked(tmp_path, data, layout, wanted):
    row = bytes.fromhex(data)
    (tmp_path / "a.raw").write_bytes(b"head" + (row + b"\xee" * 3) * 2)
    text = f"4x2,bggr,{layout},stride={len(row) + 3},offset=4"
    raw = psfkit.read_dump(tmp_path / "a.raw", text)
    assert raw.samples.tolist() == [wanted] * 2 and raw.mosaic.tolist() == [[2, 1], [1, 0]]


@pytest.mark.parametrize(
    "text",
    [
        "640x480,rggb,10,mipi,black=64",
        " RGGB, 640 \N{MULTIPLICATION SIGN} 480, 10-bit, MIPI, black = 64 ",
        "size=640X480 mosaic=rggb bits=10 packing=mipi black=64",
        "640x480:rggb:10 bits:mipi:black=64",
    ],
)
def test_a_layout_is_read_as_people_type_it(text):
    assert DumpLayout.parse(text) == DumpLayout(640, 480, "rggb", 10, "mipi", 64)


@pytest.mark.parametrize(
    "text",
    [
        "8x8,rggb",
        "8x8,rgbg,10",
        "8x8,mono,7",
        "8x8,mono,11,mipi",
        "8x8,mono,10,64",
        "8x8,mono,8,black=255",
        "8x8,mono,10,stride=9",
    ],
)
def test_a_wrong_layout_is_wrong_usage(text):
    with pytest.raises(UsageError):
        DumpLayout.parse(text)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("64x48,mono,12", "add stride=144"),
        ("72x50,mono,12", "describes 7200"),
        ("72x48,mono,10", "over 10 bits"),
    ],
)
def test_a_dump_that_does_not_fit_its_layout_says_how(tmp_path, layout, message):
    SAMPLES.astype("<u2").tofile(tmp_path / "a.raw")
    with pytest.raises(PsfkitError, match=message):
        psfkit.read_dump(tmp_path / "a.raw", layout)


def test_a_dng_that_is_cut_short_gives_one_line_alone(tmp_path, write_dng, capfd):
    write_dng(path := tmp_path / "a.dng", np.ones((200, 200), np.uint16), [[0, 1], [1, 2]])
    path.write_bytes(path.read_bytes()[:40_000])
    with pytest.raises(PsfkitError, match="cut short"):
        psfkit.read_raw(path)
    assert not capfd.readouterr().err
