import struct
from dataclasses import replace

import numpy as np
import pytest
import pyvips

from psfkit.files import CORRECTED, Metadata, Photo, plan, read, write, xmp

SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif"]
TAGS = {
    "Make": "NIKON CORPORATION",
    "Model": "NIKON D850",
    "LensModel": "<b>50mm</b> f/1.8",
    "FocalLength": 50,
    "FNumber": 2.8,
    "Artist": "Zoë",
    "Software": "mine",
    "GPSLatitude": 12.5,
    "Orientation": 6,
    "Title": "夕日",
}


@pytest.mark.parametrize("first", SUFFIXES[:4])
def test_tags_cross_every_format(tmp_path, noise, exiftool, first):
    source = tmp_path / f"source{first}"
    pyvips.Image.new_from_array(noise()).write_to_file(source, keep="none")
    tags = {f"XMP:{k}" if k == "Title" else f"EXIF:{k}": value for k, value in TAGS.items()}
    tags |= {"EXIF:XResolution": 300, "EXIF:YResolution": 300, "EXIF:ResolutionUnit": 2}
    iptc = {} if first == ".webp" else {"IPTC:Keywords": "harbour"}
    exiftool(*(f"-{name}={value}" for name, value in (tags | iptc).items()), source)
    # By way of AVIF too, which exiftool cannot turn.
    corrected = read(source).result(read(source).pixels, CORRECTED)
    write(tmp_path / "between.avif", corrected)
    results = [tmp_path / f"result{suffix}" for suffix in SUFFIXES]
    for path in results:
        write(path, corrected)
    write(tmp_path / "again.jpg", read(tmp_path / "between.avif"))
    paths = [*results, tmp_path / "again.jpg"]
    for path, found in zip(paths, exiftool("-G", *paths), strict=True):
        expected = tags | (iptc if path in results[:3] else {})
        assert {name: found.get(name) for name in expected} == expected, path
        photo = read(path)
        assert (photo.camera, photo.lens) == ("NIKON D850", TAGS["LensModel"])
        assert (photo.focal_mm, photo.f_number, photo.orientation) == (50, 2.8, 6)
        assert photo.pixels.shape == (9, 13, 3)
    assert [job.source for job in plan([tmp_path], None, overwrite=False)] == [source]


def canon_exif(order, padding=0):
    """A block whose maker note holds an offset from the block's start, as Canon's do."""

    def directory(*entries):
        body = b"".join(struct.pack(order + "HHLL", *entry) for entry in entries)
        return struct.pack(order + "H", len(entries)) + body + bytes(4)

    block = (b"II" if order == "<" else b"MM") + struct.pack(order + "HL", 42, 8)
    block += directory((271, 2, 6, 38), (34665, 4, 1, 44)) + b"Canon\0"
    block += directory((37500, 7, 34 + padding, 500))
    note = directory((7, 2, 16, 518)) + b"Firmware 1.2.3\0\0" + bytes(padding)
    return block.ljust(500, b"\0") + note


@pytest.mark.parametrize("order", ["<", ">"])
def test_maker_note_survives_a_tour_of_the_formats(tmp_path, noise, exiftool, order):
    photo = Photo(noise(3, np.uint16), metadata=Metadata(exif=canon_exif(order)))
    names = ["a.jpg", "b.tif", "c.tif", "d.png", "e.webp", "f.jpg", "g.avif"]
    for turn, name in enumerate(names, start=1):
        write(tmp_path / name, replace(photo, orientation=turn))
        photo = read(tmp_path / name)
    found = exiftool("-CanonFirmwareVersion", "-Warning", *(tmp_path / name for name in names))
    assert [tags.get("CanonFirmwareVersion") for tags in found] == ["Firmware 1.2.3"] * len(names)
    assert not any("Warning" in tags for tags in found)


def test_a_maker_note_too_long_for_a_jpeg_does_not_hide_the_other_tags(tmp_path, noise):
    metadata = Metadata(exif=canon_exif("<", 100_000))
    write(tmp_path / "a.jpg", Photo(noise(), orientation=6, metadata=metadata))
    image = pyvips.Image.new_from_file(tmp_path / "a.jpg")
    assert image.get("orientation") == 6 and image.get("exif-ifd0-Make").startswith("Canon")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize("block", [canon_exif(">"), b"MM\0*\xff\xff\xff\xffdamaged!"])
def test_exif_is_kept_byte_for_byte(tmp_path, noise, suffix, block):
    write(tmp_path / f"a{suffix}", Photo(noise(), metadata=Metadata(exif=block)))
    assert read(tmp_path / f"a{suffix}").metadata.exif == block


@pytest.mark.parametrize("suffix", [".tif", ".png", ".avif"])
@pytest.mark.parametrize("turn", range(1, 9))
def test_orientation_is_carried_and_not_applied(tmp_path, noise, suffix, turn):
    write(tmp_path / f"a{suffix}", Photo(noise(), orientation=turn))
    photo = read(tmp_path / f"a{suffix}")
    assert photo.orientation == turn
    np.testing.assert_array_equal(photo.pixels, noise())


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_resolution_without_exif_is_kept(tmp_path, noise, exiftool, suffix):
    image = pyvips.Image.new_from_array(noise()).copy(xres=600 / 25.4, yres=600 / 25.4)
    image.write_to_file(tmp_path / "a.png", keep="none")
    write(tmp_path / f"b{suffix}", read(tmp_path / "a.png"))
    (tags,) = exiftool("-XResolution", tmp_path / f"b{suffix}")
    assert tags["XResolution"] == pytest.approx(600, abs=0.1)


def test_xmp_too_long_for_a_jpeg_segment(tmp_path, noise, exiftool):
    history = "edit " * 30000 + "end"
    packet = xmp.packet(
        b"<rdf:Description rdf:about='' xmlns:photoshop='http://ns.adobe.com/photoshop/1.0/'"
        b" photoshop:History='%s'/>" % history.encode()
    )
    write(tmp_path / "a.jpg", Photo(noise(), metadata=Metadata(xmp=xmp.marked(packet, CORRECTED))))
    write(tmp_path / "b.jpg", read(tmp_path / "a.jpg"))
    assert exiftool("-History", tmp_path / "b.jpg")[0]["History"] == history
    assert "own results" in plan([tmp_path], None, overwrite=False)[0].problem


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_comments_are_kept_within_a_format(tmp_path, noise, exiftool, suffix):
    pyvips.Image.new_from_array(noise()).write_to_file(tmp_path / f"a{suffix}")
    exiftool("-Comment=mine", tmp_path / f"a{suffix}")
    write(tmp_path / f"b{suffix}", read(tmp_path / f"a{suffix}"))
    assert exiftool("-Comment", tmp_path / f"b{suffix}")[0]["Comment"] == "mine"
