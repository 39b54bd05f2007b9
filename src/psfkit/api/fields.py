"""Profiles that come from a model: a sparse one made dense, and PIABC's Gaussian lenses."""

import math
from dataclasses import replace

from psfkit.api.photos import ProfileOrPath, log, profile_of
from psfkit.errors import PsfkitError, UsageError
from psfkit.optics.field import even_nodes
from psfkit.optics.gaussian import GaussianField
from psfkit.profiles.densifying import densified, finer_grid
from psfkit.profiles.exchange import LARGEST_BYTES
from psfkit.profiles.gaussian_lenses import gaussian_lens
from psfkit.profiles.profile import Profile, require_frame

MOST_NODES = 64  # along a side
LONGER_NODES = 21  # of a Gaussian lens's profile


def densify(profile: ProfileOrPath, grid: tuple[int, int] | None = None) -> Profile:
    """Return a profile with its fields on a finer grid of rows and columns."""
    profile = profile_of(profile)
    if grid and not 1 <= min(grid) <= max(grid) <= MOST_NODES:
        raise UsageError(f"a grid has 1 to {MOST_NODES} nodes along a side")
    fields = [one.field for one in profile.settings]
    samples = sum(math.prod(grid or finer_grid(one)) * one.size_px**2 for one in fields)
    if 3 * 4 * samples > LARGEST_BYTES:
        raise PsfkitError(
            f"the profile would be over {LARGEST_BYTES >> 20} MB: give a coarser grid"
        )
    if any(one.wavefronts for one in profile.settings):
        log.warning("the wavefronts belong to the old nodes, and are left out")
    settings = tuple(
        replace(one, field=densified(one.field, grid and tuple(grid)), wavefronts=None)
        for one in profile.settings
    )
    return replace(profile, settings=settings, made={"method": "densify", "from": profile.made})


def gaussian_profile(number: int, frame_px: tuple[int, int]) -> Profile:
    """Return one of PIABC's Gaussian lenses on a frame: 1 to 40 train it, and 41 to 80 test it."""
    require_frame(frame_px)
    nodes = even_nodes(frame_px, LONGER_NODES)
    kernels = GaussianField(gaussian_lens(number), frame_px).kernels_at(nodes.flatten(0, 1))
    profile = Profile.from_kernels(
        kernels.unflatten(0, nodes.shape[:2]).numpy(), frame_px, lens=f"Gaussian lens {number}"
    )
    return replace(profile, made={"method": "gaussian"})
