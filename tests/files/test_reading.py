import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import pyvips
import tifffile

from psfkit.errors import PsfkitError
from psfkit.files import LINEAR, read, write


def assert_refused(path, cause):
    with pytest.raises(PsfkitError, match=cause) as error:
        read(path)
    assert str(error.value).startswith(f"{path}: ") and "\n" not in str(error.value)


def png_chunk(kind, data):
    return struct.pack(">L", len(data)) + kind + data + struct.pack(">L", zlib.crc32(kind + data))


def test_torch_is_not_imported():
    check = "import sys, psfkit.files; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("name", ["a b.TIF", "写真 é.tif", "a[1].tif", "a,0.tif"])
def test_any_name(tmp_path, noise, name):
    write(tmp_path / name, noise())
    for wrong in ("a.jpg", "a.tif[page=1]", "a"):
        (tmp_path / wrong).write_bytes((tmp_path / name).read_bytes())
        np.testing.assert_array_equal(read(tmp_path / wrong).pixels, noise())
    np.testing.assert_array_equal(read(tmp_path / name).pixels, noise())


def test_palette_is_expanded(tmp_path, noise):
    colours = noise(dtype=np.uint8, size=(1, 256))[0]
    colormap = colours.T.astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "a.tif", noise(1), photometric="palette", colormap=colormap)
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, colours[noise(1)])


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_untagged_float_tiff_is_linear(tmp_path, noise, dtype):
    pixels = noise(dtype=dtype) * 3
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    photo = read(tmp_path / "a.tif")
    assert photo.tone is LINEAR and photo.pixels.dtype == np.float32
    np.testing.assert_array_equal(photo.pixels, pixels.astype(np.float32))


@pytest.mark.parametrize("options", [{"byteorder": ">"}, {"bigtiff": True}, {"tile": (16, 16)}])
def test_tiff_layouts(tmp_path, noise, options):
    tifffile.imwrite(tmp_path / "a.tif", noise(3, np.uint16), photometric="rgb", **options)
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, noise(3, np.uint16))


@pytest.mark.parametrize("order", [1, -1])
def test_thumbnail_page_is_not_a_page(tmp_path, noise, order):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for pixels, kind in [(noise(), 0), (noise()[::2, ::2], 1)][::order]:
            tiff.write(pixels, subfiletype=kind)
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, noise())


@pytest.mark.parametrize("second", [0x010001, 0x020002])
def test_jpeg_preview_is_ordinary_but_a_stereo_pair_is_not(tmp_path, noise, second):
    jpeg = pyvips.Image.new_from_array(noise()).jpegsave_buffer()
    first = 0x030000 if second == 0x010001 else second
    index = b"MPF\0II*\0" + struct.pack("<LHHHLLL", 8, 1, 0xB002, 7, 32, 26, 0)
    index += struct.pack("<L12xL12x", first, second)
    segment = b"\xff\xe2" + struct.pack(">H", len(index) + 2) + index
    (tmp_path / "a.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:] + jpeg)
    if first == second:
        assert_refused(tmp_path / "a.jpg", "2 frames")
    else:
        assert read(tmp_path / "a.jpg").pixels.shape == (9, 13, 3)


@pytest.mark.parametrize("suffix", [".tif", ".webp", ".avif"])
def test_several_frames_are_refused(tmp_path, noise, suffix):
    path = tmp_path / f"a{suffix}"
    pyvips.Image.new_from_array(noise(size=(32, 16))).write_to_file(path, page_height=16)
    assert_refused(path, "2 (pages|frames)")


def test_animated_png_is_refused(tmp_path, noise):
    png = pyvips.Image.new_from_array(noise()).pngsave_buffer()
    control = png_chunk(b"acTL", struct.pack(">LL", 3, 0))
    (tmp_path / "a.png").write_bytes(png[:33] + control + png[33:])
    assert_refused(tmp_path / "a.png", "animation")


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_is_refused(tmp_path, noise, suffix):
    path = tmp_path / f"a{suffix}"
    pyvips.Image.new_from_array(noise(4), interpretation="cmyk").write_to_file(path)
    assert_refused(path, "CMYK")


@pytest.mark.parametrize("name", ["a.dng", "a.tif"])
def test_a_raw_files_preview_is_not_read_as_the_photo(tmp_path, noise, name):
    with tifffile.TiffWriter(tmp_path / name) as tiff:
        tiff.write(noise(), subfiletype=1, subifds=1)
        tiff.write(noise(1, np.uint16), photometric="cfa")
    assert_refused(tmp_path / name, "RAW")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not a JPEG"),
        (b"II*\0\x10\0\0\0CR\x02\0", "RAW"),
        (b"\0\0\0\x18ftypcrx \0\0\0\1", "RAW"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (b"II*\0\x08\0\0\0\0\0\x08\0\0\0", "loop"),
    ],
)
def test_other_content_is_named(tmp_path, content, cause):
    (tmp_path / "a.jpg").write_bytes(content)
    assert_refused(tmp_path / "a.jpg", cause)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_a_file_cut_short_is_refused(tmp_path, noise, suffix):
    path = tmp_path / f"a{suffix}"
    write(path, noise(size=(64, 64)))
    whole = path.read_bytes()
    for size in (20, 200, len(whole) // 2, len(whole) * 9 // 10):
        path.write_bytes(whole[:size])
        assert_refused(path, "cut short")


def test_a_tiff_with_its_directory_first_and_cut_short_is_refused(tmp_path, noise):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(size=(64, 64)), rowsperstrip=8)
    path.write_bytes(path.read_bytes()[:-3000])
    assert_refused(path, "cut short")


def test_a_tiff_in_one_large_compressed_strip(tmp_path):
    pixels = np.full((5000, 6000), 1234, np.uint16)
    options = {"compression": "zlib", "compressionargs": {"level": 0}, "rowsperstrip": 5000}
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    assert (read(tmp_path / "a.tif").pixels == 1234).all()
    (tmp_path / "a.tif").unlink()


def test_missing_file_and_folder(tmp_path):
    assert_refused(tmp_path / "a.jpg", "no such file")
    assert_refused(tmp_path, "folder")


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.full((5, 5), np.nan, np.float32), "NaN"),
        (np.ones((5, 5), np.int16), "signed"),
        (np.ones((5, 5)), "64-bit"),
    ],
)
def test_unusable_samples(tmp_path, pixels, cause):
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    assert_refused(tmp_path / "a.tif", cause)


def test_over_500_megapixels_is_refused_by_the_header(tmp_path, noise):
    png = pyvips.Image.new_from_array(noise()).pngsave_buffer()
    header = png_chunk(b"IHDR", struct.pack(">LL", 30000, 20000) + png[24:29])
    (tmp_path / "a.png").write_bytes(png[:8] + header + png[33:])
    assert_refused(tmp_path / "a.png", "30000x20000.*500 megapixels")


def test_hdr_avif_is_refused(tmp_path, noise):
    path = tmp_path / "a.avif"
    write(path, noise())
    before, box, after = path.read_bytes().partition(b"colrnclx")
    path.write_bytes(before + box + struct.pack(">HH", 9, 16) + after[4:])
    assert_refused(path, "HDR")
