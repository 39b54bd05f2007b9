import io
import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from scipy import ndimage

import psfkit
from psfkit.app.cli.process import reuse_memory, tune_process
from psfkit.files import SRGB
from psfkit.optics.blur import blur
from psfkit.optics.coding import srgb_decode
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.memory import Remembering
from psfkit.optics.otf import half_spectrum, otf
from psfkit.optics.radial import from_centre
from psfkit.optics.sensor import Sensor
from psfkit.profiles.library import load_library
from psfkit.profiles.rays import RayField
from psfkit.training.charts import FINE, ChartScene
from psfkit.training.collages import collage
from psfkit.training.tuning import PICTURES

tune_process()
reuse_memory(largest_mb=32, spare_mb=400)
os.environ["NUMBA_DISABLE_JIT"] = "1"  # optiland compiles for longer than it traces
# Workers share the cores.
torch.set_num_threads(
    max(torch.get_num_threads() // int(os.getenv("PYTEST_XDIST_WORKER_COUNT", 1)), 1)
)

EXAMPLE = Path(__file__).parents[1] / "examples" / "sharp.webp"
FRAME_PX = (576, 384)


@dataclass(frozen=True)
class Camera:
    """A lens that no network was trained on, on a frame of FRAME_PX."""

    profile: psfkit.Profile

    @cached_property
    def _blurred(self):
        """Many tests shoot one scene, once for each method."""
        field = Remembering(self.profile.settings[0].field)
        return lru_cache(8)(
            lambda data, shape: blur(torch.tensor(np.frombuffer(data, "f")).view(shape), field)
        )

    def shoot(self, light, shot=1e-4, quality=None):
        """Return the 8-bit photo of light (3, H, W)."""
        blurred = self._blurred(light.float().numpy().tobytes(), light.shape).clone()
        recorded = Sensor(shot, shot / 500).expose(blurred, torch.Generator().manual_seed(0))
        codes = SRGB.encode(recorded.numpy(), np.uint8)
        if quality:
            file = io.BytesIO()
            Image.fromarray(codes).save(file, "JPEG", quality=quality)
            codes = np.array(Image.open(file))
        return codes


@pytest.fixture(autouse=True)
def empty_store(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PSFKIT_STORE", str(tmp_path_factory.mktemp("store")))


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


class Charts:
    """Shots of charts through a lens whose PSF is the same skewed Gaussian everywhere."""

    frame_px = (600, 420)
    offsets_px = torch.tensor([[0.6, -0.25], [0, 0], [-0.4, 0.3]])
    grid = (2, 3)

    def otf(self, fx, fy, width=1.0):
        """Return the lens's closed-form OTF, (3, ...)."""
        sigma = width * torch.tensor([1.25, 1.0, 1.1]).view(3, *[1] * fx.ndim)
        form = sigma**2 * (1.1 * fx * fx + 0.4 * fx * fy + 0.8 * fy * fy)
        x, y = self.offsets_px.T.view(2, *sigma.shape)
        return torch.exp(-2 * np.pi**2 * form - 2j * np.pi * (x * fx + y * fy))

    def light(self, pitch_px=42, width=1.0, streak_px=0, frame_px=frame_px, **scene):
        """Return the light (3, H, W) of a ChartScene, drawn with a rim that is then cut off."""
        rim = 24
        fine = ChartScene(tuple(side + 2 * rim for side in frame_px), pitch_px, **scene).light()
        fx, fy = (
            FINE * f for f in torch.broadcast_tensors(*half_spectrum(fine.shape, fine.device))
        )
        transfer = self.otf(fx, fy, width) * (streak_px * (0.8 * fx + 0.6 * fy)).sinc()
        blurred = torch.fft.irfft2(torch.fft.rfft2(fine) * transfer, fine.shape)
        return torch.nn.functional.avg_pool2d(blurred, FINE)[:, rim:-rim, rim:-rim]

    def noisy(self, light, sigma=0.005, seed=0):
        return light + sigma * torch.randn(
            light.shape, generator=torch.Generator().manual_seed(seed)
        )

    def srgb(self, light, sigma=0.005, seed=0):
        return SRGB.encode(self.noisy(light, sigma, seed).numpy(), np.uint8)

    def samples(self, light, mosaic, sigma=0.005, black=256, white=4095):
        """Return 12-bit samples through a mosaic (P, P)."""
        _, height, width = light.shape
        colours = torch.tensor(np.tile(mosaic, (height, width))[:height, :width])
        taken = self.noisy(light.gather(0, colours[None])[0], sigma)
        return (black + taken * (white - black)).round().clamp(0, white).numpy().astype(np.uint16)

    def error(self, kernels, width=1.0):
        """Return the RMS error of the OTF of kernels (..., 1 or 3, k, k) up to Nyquist."""
        fx, fy = torch.broadcast_tensors(*half_spectrum((48, 48), torch.device("cpu")))
        kernels, truth = torch.as_tensor(kernels), self.otf(fx, fy, width)
        error = otf(kernels, (48, 48)) - (truth if kernels.shape[-3] == 3 else truth[1])
        return float(error[..., torch.hypot(fx, fy) <= 0.5].abs().square().mean().sqrt())


@pytest.fixture(scope="session")
def charts():
    return Charts()


@pytest.fixture(scope="session")
def chart_light(charts):
    return charts.light()


@pytest.fixture(scope="session")
def write_dng():
    def write(path, samples, mosaic=None, black=256, white=4095, more=()):
        """Write samples as a DNG. `more` holds further tags, as tifffile takes them."""
        tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Maker"), (272, "s", 0, "Model 1")]
        tags += [(50714, "H", np.size(black), black), (50717, "H", 1, white), *more]
        if mosaic is not None:
            cell = np.array(mosaic)
            tags += [(33421, "H", 2, cell.shape), (33422, "B", cell.size, cell.ravel().tolist())]
        photometric = 34892 if samples.ndim == 3 else 32803
        layout = {"planarconfig": "contig"} if samples.ndim == 3 else {}
        tifffile.imwrite(path, samples, photometric=photometric, extratags=tags, **layout)
        if mosaic is None:  # tifffile will not write a linear RAW of one plane
            with tifffile.TiffFile(path, mode="r+") as file:
                file.pages[0].tags["PhotometricInterpretation"].overwrite(34892)
        return path

    return write


class Glaring:
    """Photos of varied scenes, and a veil made otherwise than by psfkit's model."""

    def __init__(self, camera):
        self.camera, paths = camera, sorted(PICTURES.iterdir())
        pictures = [torch.from_numpy(psfkit.read(path).colour.copy()) for path in paths]
        self.pictures = [one.permute(2, 0, 1).expand(3, -1, -1) for one in pictures]

    def scenes(self, count=10):
        return [one.clone() for one in self._scenes[:count]]

    @cached_property
    def _scenes(self):
        torch.manual_seed(0)
        made = (collage(self.pictures, 192) for _ in range(60))
        rows = (torch.cat([next(made) for _ in range(3)], 2) for _ in range(20))
        return [srgb_decode(torch.cat([next(rows), next(rows)], 1) / 255) ** 1.3 for _ in range(10)]

    def veiled(self, light, share=0.18):
        wide = ndimage.uniform_filter(light.numpy(), (1, 301, 301))
        ghost = torch.linspace(0, 0.5, light.shape[2]) * torch.tensor([1.3, 1, 0.7]).view(3, 1, 1)
        return torch.lerp(light, torch.from_numpy(wide), share) + share * ghost * light.mean()

    def shoot(self, light, share=0.18):
        return self.camera.shoot(self.veiled(light, share))

    @cached_property
    def photos(self):
        return [self.shoot(one) for one in self.scenes()]

    @staticmethod
    def psnr(result, sharp):
        """Return the PSNR after one gain on the light."""
        light = SRGB.decode(result)
        gains = np.linspace(0.8, 1.4, 13, dtype=np.float32)
        tries = (SRGB.encode(gain * light, np.uint8) for gain in gains)
        return max(psfkit.evaluate(one, sharp, ["psnr"])["psnr"] for one in tries)


@pytest.fixture(scope="session")
def glaring(camera):
    return Glaring(camera)
