import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import psfkit
from psfkit.files import SRGB
from psfkit.optics.blur import blur
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.radial import from_centre
from psfkit.optics.sensor import Sensor
from psfkit.profiles.library import load_library
from psfkit.profiles.rays import RayField

EXAMPLE = Path(__file__).parents[1] / "examples" / "sharp.webp"
FRAME_PX = (576, 384)


@dataclass(frozen=True)
class Camera:
    """A lens that no network was trained on, on a frame of FRAME_PX."""

    profile: psfkit.Profile

    def shoot(self, light, shot=1e-4, quality=None):
        """Return the 8-bit photo of light (3, H, W)."""
        blurred = blur(light, self.profile.settings[0].field)
        recorded = Sensor(shot, shot / 500).expose(blurred, torch.Generator().manual_seed(0))
        codes = SRGB.encode(recorded.numpy(), np.uint8)
        if quality:
            file = io.BytesIO()
            Image.fromarray(codes).save(file, "JPEG", quality=quality)
            codes = np.array(Image.open(file))
        return codes


@pytest.fixture(scope="session")
def camera():
    rays = RayField.of(load_library("validation")[2], 0.75, 0.9, 512).scaled(3)
    nodes = grid_points(cell_centres(9, FRAME_PX[0]), cell_centres(6, FRAME_PX[1]))
    kernels = rays.kernels(from_centre(nodes, FRAME_PX), 25, 0.5).unflatten(0, (6, 9))
    return Camera(psfkit.Profile.from_kernels(kernels.numpy(), FRAME_PX))


@pytest.fixture(scope="session")
def sharp():
    """A sharp photograph of FRAME_PX, 8-bit."""
    return psfkit.read(EXAMPLE).pixels[-FRAME_PX[1] :, : FRAME_PX[0]].copy()


@pytest.fixture
def scene(sharp):
    """Its light, (3, H, W)."""
    return torch.from_numpy(SRGB.decode(sharp))


@pytest.fixture(scope="session")
def soft(camera, sharp):
    """What the camera makes of it."""
    return camera.shoot(torch.from_numpy(SRGB.decode(sharp)))


@pytest.fixture
def reference_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference photographs are not beside the checkout")
    return folder
