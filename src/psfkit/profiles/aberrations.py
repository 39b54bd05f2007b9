"""A profile's wavefronts as named aberrations, each the RMS of its terms in green's waves."""

from typing import Any

import torch

from psfkit.optics.field import PSFField, grid_points
from psfkit.optics.zernike import noll_orders
from psfkit.profiles.profile import Wavefronts

# By radial and azimuthal order. Piston and tilt do not blur.
NAMES = {
    (2, 0): "defocus",
    (2, 2): "astigmatism",
    (3, 1): "coma",
    (3, 3): "trefoil",
    (4, 0): "spherical",
}
OTHERS = "higher orders"
ZONES = {"centre": 0.0, "midway": 0.5, "corner": 0.9}  # heights, in half-diagonals
ZONE_WIDTH = 0.08  # nodes so much further from a zone than the nearest count too


def aberrations_of(wavefronts: Wavefronts, field: PSFField) -> dict[str, Any]:
    """Return each named aberration in each zone of the frame, and their total."""
    squares = wavefronts.waves[:, :, wavefronts.waves.shape[2] // 2].flatten(0, 1).square()
    nodes = grid_points(field.node_x, field.node_y) - torch.tensor(field.centre_px)
    heights = 2 * nodes.norm(dim=1) / torch.tensor(field.frame_px).float().norm()
    terms: dict[str, list[int]] = {name: [] for name in (*NAMES.values(), OTHERS)}
    for term in range(3, squares.shape[1]):
        radial, azimuthal = noll_orders(term + 1)
        terms[NAMES.get((radial, abs(azimuthal)), OTHERS)].append(term)
    terms["total"] = list(range(3, squares.shape[1]))

    def rms(columns: list[int], height: float) -> float:
        distance = (heights - height).abs()
        near = squares[distance <= distance.min() + ZONE_WIDTH]
        return round(float(near[:, columns].sum(1).mean().sqrt()), 4)

    return {name: {zone: rms(at, h) for zone, h in ZONES.items()} for name, at in terms.items()}
