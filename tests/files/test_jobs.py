from pathlib import Path

import numpy as np
import pytest
import pyvips

from psfkit.errors import PsfkitError, UsageError
from psfkit.files import CORRECTED, Job, Photo, find_photos, plan, write

PIXELS = np.zeros((4, 4, 3), np.uint8)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names, content=None):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        jpeg = pyvips.Image.new_from_array(PIXELS).jpegsave_buffer()
        Path(name).write_bytes(jpeg if content is None else content)
    return [Path(name) for name in names]


def targets(inputs, output=None, **options):
    jobs = plan(inputs, output, overwrite=False, **options)
    assert not any(job.problem for job in jobs)
    return [job.target.as_posix() for job in jobs]


def test_output_rules():
    photo = make("in/a.JPG")
    Path("there.png").mkdir()
    assert targets(photo) == ["in/a_psfkit.JPG"]
    assert targets(photo, tag="blurred") == ["in/a_blurred.JPG"]
    assert targets(photo, "b.png") == ["b.png"]
    assert targets(photo, "new/") == ["new/a.JPG"]
    assert targets(photo, Path("there.png")) == ["there.png/a.JPG"]
    assert not Path("new").exists()


def test_wrong_usage():
    photos = make("in/a.jpg", "in/b.jpg")
    for inputs in (photos, [Path("in")]):
        with pytest.raises(UsageError, match="one file"):
            plan(inputs, "c.jpg", overwrite=False)
    with pytest.raises(UsageError, match="must end in"):
        plan(photos[:1], "out", overwrite=False)


def test_a_wrong_or_missing_suffix_gives_way_to_the_true_one():
    photos = make("a.png", "b", "scan.001")
    assert targets(photos, "o/") == ["o/a.jpg", "o/b.jpg", "o/scan.001.jpg"]


def test_an_untidy_folder_is_mirrored_with_each_photo_once():
    make("in/a.jpg", "in/day/b.jpg", "in/._a.jpg", "in/.cache/c.jpg", "in/movie.THM")
    make("in/a.xmp", "in/notes.txt", "in/A.NEF", content=b"other")
    write("in/renamed result.png", Photo.of(PIXELS).result(PIXELS, CORRECTED))
    Path("in/day/loop").symlink_to("..")
    Path("in/alias").symlink_to("day")
    Path("in/0.jpg").symlink_to("a.jpg")
    assert find_photos("in") == [
        Path("in", n) for n in ("a.jpg", "day/b.jpg", "renamed result.png")
    ]
    results = targets([Path("in"), Path("in/a.jpg")], "out/")
    assert results == ["out/A.dng", "out/a.jpg", "out/day/b.jpg"]


def test_a_result_named_as_an_input_is_done():
    write("a_psfkit.png", PIXELS)
    assert targets([Path("a_psfkit.png")]) == ["a_psfkit_psfkit.png"]


def test_names_that_collide_are_numbered():
    photos = make("x/a.jpg", "y/A.jpg", "z/a.jpg", "z/a_2.jpg")
    assert targets(photos, "o/") == ["o/a.jpg", "o/A_3.jpg", "o/a_4.jpg", "o/a_2.jpg"]


def test_bad_inputs_spoil_only_their_own_jobs():
    make("in/a.jpg")
    make("in/d.jpg", "bare/notes.txt", content=b"")
    good, *bad = plan([Path("in"), Path("bare"), Path("gone.jpg")], "out/", overwrite=False)
    assert good == Job(Path("in/a.jpg"), Path("out/a.jpg"), None)
    for job, cause in zip(bad, ["empty", "no photos", "no such"], strict=True):
        assert job.problem.startswith(f"{job.source}: ") and cause in job.problem
    with pytest.raises(PsfkitError, match="no such"):
        find_photos("gone")


def test_an_existing_target_needs_overwrite():
    photos = make("a.jpg", "b.jpg", "out/a.jpg")[:2]
    first, second = plan(photos, "out", overwrite=False)
    assert "exists" in first.problem and second.problem is None
    assert plan(photos, "out", overwrite=True)[0].problem is None


def test_no_input_is_a_target_even_with_overwrite():
    photos = make("a.jpg", "a_psfkit.jpg")
    first, second = plan(photos, None, overwrite=True)
    assert "is an input" in first.problem and second.problem is None
    Path("soft.jpg").symlink_to("a.jpg")
    Path("hard.jpg").hardlink_to("a.jpg")
    for output in ("a.jpg", ".", "soft.jpg", "hard.jpg"):
        assert "is an input" in plan(photos[:1], output, overwrite=True)[0].problem


def test_a_file_in_the_way_of_the_output_folder():
    photos = make("a.jpg", "out")
    assert "not a folder" in plan(photos[:1], "out/", overwrite=False)[0].problem
