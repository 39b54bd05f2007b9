import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import psfkit
from psfkit.app.batch import local
from psfkit.app.batch.cluster import _connected, _resources, run_on_ray
from psfkit.app.batch.tasks import Steps, Task
from psfkit.files import plan


@pytest.fixture
def folder(soft, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(8):
        psfkit.write(f"in/{number % 2}/{number}.png", soft[:96, 50 * number :][:, :128])
    Path("in/broken.jpg").write_bytes(b"\xff\xd8\xff and no more")
    return "in"


def statuses(outcomes):
    return {one.source.stem: one.status for one in outcomes}


def test_a_run_that_is_killed_goes_on_where_it_was(folder):
    command = [sys.executable, "-m", "psfkit", "correct", folder, "-o", "out/", "--json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "->" in line)
        first.kill()
    before = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*.png")}
    Path("out/0/.psfkit-0.part").write_bytes(b"left by a kill")
    second = subprocess.run(command, capture_output=True, text=True)
    summary = json.loads(second.stdout)
    assert second.returncode == 1 and "broken.jpg: is damaged" in second.stderr
    assert (summary["skipped"], summary["done"], summary["failed"]) == (
        len(before),
        8 - len(before),
        1,
    )
    assert before and all(path.stat().st_mtime_ns == time for path, time in before.items())
    assert len([path for path in Path("out").rglob("*") if path.is_file()]) == 8


def test_only_whole_results_of_the_same_photo_and_options_are_trusted(folder, soft):
    psfkit.correct_files(folder, "out/", method="fast")
    whole = Path("out/0/0.png").read_bytes()
    Path("out/0/0.png").write_bytes(whole[:-4000])
    Path("out/1/1.png").write_bytes(b"")
    psfkit.write("in/0/2.png", soft[:64, :64], overwrite=True)
    psfkit.write("out/1/3.png", soft[:64, :64], overwrite=True)
    again = statuses(psfkit.correct_files(folder, "out/", method="fast", strength=1))
    assert [again[name] for name in "01234"] == ["done", "done", "failed", "failed", "skipped"]
    assert Path("out/0/0.png").read_bytes() == whole
    other = psfkit.correct_files(folder, "out/", method="fast", strength=0.5)
    assert set(statuses(other).values()) == {"failed"} and "other options" in other[0].message


def test_ray_gives_the_same_pixels_though_a_worker_is_killed(folder):
    def fatal(photo, progress):
        if photo.metadata.source.stem == "2" and not Path("killed").exists():
            Path("killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return photo

    here, outcomes = psfkit.correct_files(folder, "here/"), []
    with _connected("local"):
        there = psfkit.correct_files(folder, "there/", ray="local")
        jobs = plan(["in/0"], "killed-out/", overwrite=False)
        run_on_ray(
            "local",
            jobs,
            Steps(fatal, resumes=True),
            {"num_cpus": 1},
            lambda _: None,
            outcomes.append,
        )
    assert statuses(there) == statuses(here)
    for one in (one for one in there if one.status == "done"):
        ours = psfkit.read(Path("here", *one.target.parts[1:])).pixels
        assert np.abs(psfkit.read(one.target).pixels.astype(int) - ours).max() <= 1
    assert Path("killed").exists() and set(statuses(outcomes).values()) == {"done"}


def test_a_photo_must_fit_one_machine_of_the_cluster():
    machines = [{"memory": 1}, {"CPU": 4}, {"CPU": 2, "GPU": 1}]
    nodes = [{"Alive": True, "Resources": one} for one in machines]
    assert _resources(nodes, {"num_cpus": 2}) == {"num_cpus": 2, "num_gpus": 1}
    with pytest.raises(psfkit.UsageError, match="has 6 cores"):
        _resources(nodes, {"num_cpus": 6, "num_gpus": False})


@pytest.mark.skipif(not shutil.which("exiftool"), reason="exiftool is not installed")
def test_rating_photos_or_their_results_does_not_stop_a_run_resuming(folder):
    def rate(path):
        subprocess.run(["exiftool", "-q", "-overwrite_original", "-XMP:Rating=3", path], check=True)

    rate("in/0/0.png")
    psfkit.correct_files("in/0", strength=0)
    rate("in/0/2_psfkit.png")
    Path("in/0/4_psfkit.png").write_bytes(b"")
    again = statuses(psfkit.correct_files("in/0", strength=0))
    assert again == {"0": "skipped", "2": "skipped", "4": "done", "6": "skipped"}


@pytest.mark.parametrize("cores, room, ahead", [(2, 1000, 0), (8, 1000, 1), (8, 10, 0)])
def test_the_next_photo_is_read_early_only_with_cores_and_memory_to_spare(
    monkeypatch, cores, room, ahead
):
    monkeypatch.setattr(os, "process_cpu_count", lambda: cores)
    monkeypatch.setattr(local, "OVERLAPPED_BYTES", room)
    second_read, early, finished = threading.Event(), [], []

    class Watched:
        def read(self, job):
            if job == "second":
                second_read.set()
            return Task(job, psfkit.Photo(np.zeros((9, 9), np.uint8)))

        def change(self, task, progress):
            progress(0.5)
            early.append(second_read.wait(10 if ahead else 0.1))

        def write(self, task):
            return task.job

    local.run_here(["first", "second"], Watched(), lambda _: None, finished.append)
    assert (early, finished) == ([ahead, True], ["first", "second"])
