"""Rebuild the example files and the README's picture: `python examples/make_example.py`.

The picture is "Coffee cup" by Rachel Michetti (CC0), from scikit-image's sample data. The lens is a
design that no network was trained on.
"""

from pathlib import Path

import numpy as np
from skimage.data import coffee

import psfkit
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.radial import from_centre
from psfkit.profiles.library import load_library
from psfkit.profiles.rays import RayField

HERE = Path(__file__).parent
DESIGN = "opticsdb_Konica_Minolta_AF_20mm_F2.8"
WORST_RMS_PX = 3.0

sharp = coffee()
frame_px = sharp.shape[1], sharp.shape[0]
lens = next(lens for lens in load_library("test") if lens.name == DESIGN)
rays = RayField.of(lens, stop=0.75, field=0.9, count=2048).scaled(WORST_RMS_PX)
nodes = grid_points(cell_centres(9, frame_px[0]), cell_centres(6, frame_px[1]))
kernels = rays.kernels(from_centre(nodes, frame_px), 21, 0.5).unflatten(0, (6, 9))
profile = psfkit.Profile.from_kernels(kernels.numpy(), frame_px, lens="Simulated 20 mm")

profile.save(HERE / "lens.psf", overwrite=True)
psfkit.write(HERE / "sharp.webp", sharp, overwrite=True)
soft = psfkit.simulate(sharp, profile, shot_noise=5e-5, read_noise=1e-7)
psfkit.write(HERE / "photo.jpg", soft, overwrite=True)

photo = psfkit.read(HERE / "photo.jpg").pixels
panels = (photo, psfkit.correct(photo), psfkit.correct(photo, profile))
gap = np.full((len(photo), 6, 3), 255, np.uint8)
figure = np.hstack([part for panel in panels for part in (gap, panel[:, -290:])][1:])
psfkit.write(HERE.parent / "docs" / "before-after.png", figure, overwrite=True)
