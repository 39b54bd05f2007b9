"""How well a sparse grid of an unseen design is filled in."""

import torch
from eye_pictures import print_rows
from standard import FRAME_PX, TracedField, lens_fields

import psfkit
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.mtf import probe_otf

GRIDS = ((3, 5), (2, 3), (5, 7))
POINTS = grid_points(cell_centres(18, FRAME_PX[0]), cell_centres(12, FRAME_PX[1]))


def bilinear(kernels: torch.Tensor) -> torch.Tensor:
    """Return the mixture at POINTS of kernels (rows, columns, ...), constant past the edge."""
    maps = kernels.flatten(2).permute(2, 0, 1)[None]
    dense = torch.nn.functional.interpolate(maps, (12, 18), mode="bilinear")[0]
    return dense.flatten(1).T.unflatten(1, kernels.shape[2:])


def report(split: str) -> None:
    errors: dict[str, list] = {}
    for rows, columns in GRIDS:
        nodes = grid_points(cell_centres(columns, FRAME_PX[0]), cell_centres(rows, FRAME_PX[1]))
        for _, rays in lens_fields(split):
            field = TracedField(rays)
            truth = probe_otf(field.kernels_at(POINTS)).abs()
            sparse = field.kernels_at(nodes).unflatten(0, (rows, columns))
            profile = psfkit.Profile.from_kernels(sparse.numpy(), FRAME_PX)
            for label, kernels in {
                "Bilinear": bilinear(sparse),
                "psfkit's own: turned and stretched": profile.settings[0].field.kernels_at(POINTS),
                "Learned, `densify`": psfkit.densify(profile).settings[0].field.kernels_at(POINTS),
            }.items():
                error = (probe_otf(kernels).abs() - truth).square().mean().sqrt()
                errors.setdefault(label, []).append(error)
    table = [
        [
            label,
            *(
                f"{one.mean():.4f} ({one.max():.4f})"
                for one in torch.stack(values).chunk(len(GRIDS))
            ),
        ]
        for label, values in errors.items()
    ]
    print_rows(
        ["RMS MTF error: mean (worst lens)", *("{}x{}".format(*grid) for grid in GRIDS)], table
    )
