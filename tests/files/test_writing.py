import errno
import os
from dataclasses import replace

import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image

from psfkit.atomic import atomic_file
from psfkit.errors import PsfkitError, UsageError
from psfkit.files import SRGB, Photo, read, write

SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif"]
EXACT = [
    *((s, c, t) for s in (".png", ".tif") for c in (1, 2, 3, 4) for t in (np.uint8, np.uint16)),
    *((".tif", c, np.float32) for c in (1, 2, 3, 4)),
    *((s, c, np.uint8) for s in (".webp", ".avif") for c in (3, 4)),
]


def through(path, image):
    write(path, image)
    return read(path)


@pytest.mark.parametrize(("suffix", "channels", "dtype"), EXACT)
def test_lossless_stays_lossless(tmp_path, noise, suffix, channels, dtype):
    pixels = noise(channels, dtype)
    if channels in (2, 4):
        pixels[:3, :, -1] = 0
    photo = through(tmp_path / f"b{suffix}", through(tmp_path / f"a{suffix}", pixels))
    np.testing.assert_array_equal(photo.pixels, pixels, strict=True)
    assert photo.tone is SRGB


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_any_size(tmp_path, noise, suffix):
    for size in [(1, 1), (1, 301), (7, 1)]:
        assert through(tmp_path / f"{size}{suffix}", noise(size=size)).pixels.shape == (*size, 3)


@pytest.mark.parametrize("suffix", [".webp", ".avif"])
def test_a_lossy_source_stays_lossy(tmp_path, noise, suffix):
    pyvips.Image.new_from_array(noise()).write_to_file(tmp_path / f"a{suffix}")
    photo = read(tmp_path / f"a{suffix}")
    assert photo.metadata.lossy
    assert (through(tmp_path / f"b{suffix}", photo).pixels != photo.pixels).any()


def test_jpeg_is_quality_95_without_subsampling(tmp_path, noise, exiftool):
    write(tmp_path / "a.jpg", noise())
    (tags,) = exiftool("-JPEGQualityEstimate", "-YCbCrSubSampling", tmp_path / "a.jpg")
    assert (tags["JPEGQualityEstimate"], tags["YCbCrSubSampling"]) == (95, "1 1")


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_tiff_is_compressed_if_its_source_was(tmp_path, noise, compression):
    tifffile.imwrite(tmp_path / "a.tif", noise(3, np.uint16), compression=compression)
    write(tmp_path / "b.tif", read(tmp_path / "a.tif"))
    with tifffile.TiffFile(tmp_path / "b.tif") as tiff:
        assert tiff.pages[0].compression == (8 if compression else 1)
        np.testing.assert_array_equal(tiff.asarray(), noise(3, np.uint16))


def test_depth_is_reduced_by_rounding(tmp_path, noise):
    deep = noise(4, np.uint16)
    np.testing.assert_array_equal(through(tmp_path / "a.webp", deep).pixels, np.rint(deep / 257))
    assert np.abs(through(tmp_path / "a.avif", deep).pixels.astype(int) - deep).max() < 16


def test_untagged_linear_light_is_coded_for_an_integer_format(tmp_path):
    photo = Photo.of(np.full((2, 2, 4), 0.18), linear=True)
    assert through(tmp_path / "a.webp", photo).pixels[0, 0].tolist() == [118, 118, 118, 46]


def test_grey_profile_is_converted_where_the_format_has_no_grey(tmp_path, icc_profile):
    image = pyvips.Image.new_from_array(np.full((2, 2), 46, np.uint8), interpretation="b-w").copy()
    image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc_profile(1.0))
    image.write_to_file(tmp_path / "a.png")
    assert (through(tmp_path / "a.webp", read(tmp_path / "a.png")).pixels == 118).all()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_profile_bytes_and_codes_are_kept(tmp_path, noise, icc_profile, suffix):
    profile = icc_profile(1.8, 1.8, 1.8)
    tifffile.imwrite(tmp_path / "a.tif", noise(), iccprofile=profile)
    photo = through(tmp_path / f"b{suffix}", read(tmp_path / "a.tif"))
    assert photo.metadata.icc == profile and photo.metadata.lossy == (suffix == ".jpg")
    assert photo.tone.decode(np.full((1, 1, 3), 0.5)) == pytest.approx(0.5**1.8, rel=1e-4)
    assert photo.metadata.lossy or (photo.pixels == noise()).all()


def test_an_existing_file_is_replaced_only_on_request(tmp_path, noise):
    path = tmp_path / "a.png"
    path.write_text("earlier")
    with pytest.raises(PsfkitError, match="exists"):
        write(path, noise())
    assert path.read_text() == "earlier"
    write(path, noise()[::-1], overwrite=True)
    np.testing.assert_array_equal(read(path).pixels, noise()[::-1])


def test_the_original_is_never_replaced(tmp_path, noise):
    photo = replace(through(tmp_path / "a.png", noise()), pixels=noise() // 2)
    (tmp_path / "link").symlink_to(tmp_path)
    for path in (tmp_path / "a.png", tmp_path / "link/a.png"):
        with pytest.raises(PsfkitError, match="original"):
            write(path, photo, overwrite=True)
    np.testing.assert_array_equal(read(tmp_path / "a.png").pixels, noise())


def failing(code):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("links", [True, False])
def test_the_slower_of_two_writers_loses(tmp_path, monkeypatch, links):
    if not links:
        monkeypatch.setattr(os, "link", failing(errno.EPERM))
    path = tmp_path / "a"
    with pytest.raises(PsfkitError, match="exists"), atomic_file(path, overwrite=False) as slow:
        slow.write(b"slow")
        with atomic_file(path, overwrite=False) as quick:
            quick.write(b"quick")
    assert path.read_bytes() == b"quick" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_a_full_disk_leaves_nothing(tmp_path, noise, monkeypatch, suffix):
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(PsfkitError, match="no space left"):
        write(tmp_path / f"a{suffix}", noise())
    assert not list(tmp_path.iterdir())


def test_permissions_follow_the_umask(tmp_path, noise):
    (tmp_path / "plain").touch()
    write(tmp_path / "new/a.png", noise())
    assert (tmp_path / "new/a.png").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_what_cannot_be_written(tmp_path, noise):
    with pytest.raises(UsageError, match="must end in"):
        write(tmp_path / "a.bmp", noise())
    with pytest.raises(PsfkitError, match="at most 16383"):
        write(tmp_path / "a.webp", noise(size=(1, 17000)))
    with pytest.raises(PsfkitError, match="NaN"):
        write(tmp_path / "a.tif", Photo(np.full((2, 2), np.nan)))
    assert not list(tmp_path.iterdir())


def test_an_orientation_of_zero_does_not_spoil_a_tiff(tmp_path):
    tags = Image.Exif()
    tags[274] = 0
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", exif=tags)
    write(tmp_path / "a.tif", read(tmp_path / "a.jpg"))
    assert read(tmp_path / "a.tif").orientation == 1


def test_floats_that_no_transform_could_hold_are_refused(tmp_path):
    with pytest.raises(PsfkitError, match=r"beyond 1e\+32"):
        write(tmp_path / "a.tif", np.full((2, 2), 3e38, np.float32))
