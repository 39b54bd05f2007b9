import math
import os
import socket
import subprocess
import sys

import pytest
import torch
from PIL import Image
from torch import nn

import psfkit
from psfkit.measure.blind.network import Estimator
from psfkit.networks.weights import load_network
from psfkit.optics.coding import srgb_decode
from psfkit.optics.otf import convolve_periodic
from psfkit.profiles.library import load_library
from psfkit.training.cameras import random_camera
from psfkit.training.loop import Schedule, train

CPU = torch.device("cpu")


class Linear(nn.Module):
    def __init__(self):
        super().__init__()
        self.config = {}
        self.hidden, self.head = nn.Conv2d(16, 16, 3), nn.Conv2d(16, 1, 1)

    def forward(self, x):
        return self.head(self.hidden(x)).flatten()


class Summing:
    rate = 0.01

    def __init__(self, batches=math.inf):
        torch.manual_seed(0)
        self.network, self.left = Linear(), batches

    def batch(self, split):
        self.left -= 1
        return {"x": torch.randn(32, 16, 3, 3) * (1 if self.left >= 0 else math.nan)}

    def scores(self, network, batch):
        return {"loss": (network(batch["x"]) - batch["x"].mean((1, 2, 3))).square().mean()}


def test_a_run_learns_and_one_stopped_by_nan_resumes_to_the_same_weights(tmp_path):
    schedule, reports = Schedule(120, save_every=40, validation_batches=1), []
    whole = train(Summing(), schedule, tmp_path / "whole", CPU, reports.append)
    assert reports[-1]["loss"] < reports[0]["loss"] / 10
    with pytest.raises(psfkit.PsfkitError, match="not finite at step 60"):
        train(Summing(61), schedule, tmp_path / "parts", CPU, print)
    resumed = train(Summing(), schedule, tmp_path / "parts", CPU, print)
    assert resumed.read_bytes() == whole.read_bytes()


def test_a_step_that_ruins_the_weights_is_never_saved_over_the_last_good_one(tmp_path, monkeypatch):
    schedule, folder = Schedule(4, save_every=2, validation_batches=1), tmp_path / "run"
    monkeypatch.setattr(Schedule, "rate_share", lambda _, step: math.inf if step == 3 else 1)
    with pytest.raises(psfkit.PsfkitError, match=r"step 4; .*linear.checkpoint is the last good"):
        train(Summing(), schedule, folder, CPU, print)
    assert torch.load(folder / "linear.checkpoint", weights_only=True)["step"] == 2
    with pytest.raises(psfkit.PsfkitError, match=r"not finite at step 0$"):
        train(Summing(1), schedule, tmp_path / "new", CPU, print)


@pytest.mark.parametrize("seed", range(12))
def test_a_cameras_file_is_its_ideal_picture_under_the_kernel_that_it_is_said_to_show(seed):
    torch.manual_seed(seed)
    camera = random_camera(load_library("train"), 0.7)
    kernels = camera.kernels(torch.rand(2, 2) * 0.7)
    scene = camera.see(
        0.2 + 0.02 * torch.rand(2, 3, 48, 48)
    )  # faint, so that tone curves are straight
    shot = camera.shoot(convolve_periodic(scene, kernels.lens))
    expected = convolve_periodic(srgb_decode(camera.ideal(scene, kernels)), kernels.shown)
    assert (shot.clean - expected).std() < 0.05 * shot.clean.std((2, 3)).mean() + 1e-4
    assert (shot.photo - shot.clean).mean().abs() < 0.01


@pytest.fixture
def photos(tmp_path, sharp):
    (tmp_path / "photos").mkdir()
    for n in range(3):
        Image.fromarray(sharp[:, 190 * n : 190 * (n + 1)]).save(tmp_path / "photos" / f"{n}.png")
    return tmp_path / "photos"


def test_a_refiner_trained_here_corrects_a_photo(photos, tmp_path, soft, sharp, camera):
    weights = psfkit.train("refiner", photos, tmp_path / "run", steps=2, device="cpu")
    result = psfkit.correct(soft, camera.profile, weights=weights)
    assert psfkit.evaluate(result, sharp)["psnr"] > psfkit.evaluate(soft, sharp)["psnr"] + 2


@pytest.mark.slow
def test_two_processes_resume_and_train_one_estimator(photos, tmp_path):
    weights = psfkit.train("estimator", photos, tmp_path, steps=1, device="cpu")
    before = load_network(Estimator, weights).state_dict()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    world = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": "2",
        "OMP_NUM_THREADS": "1",
    }
    command = [
        sys.executable,
        "-m",
        "psfkit",
        "train",
        "estimator",
        "--data",
        photos,
        "-o",
        tmp_path,
        "--steps",
        "2",
        "--device",
        "cpu",
    ]
    ranks = [{"RANK": rank, "LOCAL_RANK": rank} for rank in "01"]
    runs = [
        subprocess.Popen(command, env=os.environ | world | rank, stderr=subprocess.PIPE, text=True)
        for rank in ranks
    ]
    messages = [run.communicate(timeout=200)[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], messages
    assert ["step 2" in text for text in messages] == [True, False]
    after = load_network(Estimator, weights).state_dict()
    assert not any(after[name].equal(before[name]) for name in after if after[name].ndim > 1)
