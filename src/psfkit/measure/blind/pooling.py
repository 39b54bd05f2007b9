"""One PSF field from many photographs of a lens at one setting."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from statistics import median

import torch
from torch import Tensor

from psfkit.measure.blind.estimate import BlindField, field_of
from psfkit.measure.blind.features import PATCH_PX, windowed_spectra
from psfkit.measure.blind.network import Estimator
from psfkit.measure.blind.patches import Patches, choose_patches
from psfkit.measure.blind.verdicts import confidence
from psfkit.measure.blind.wide import is_better, reduced_patches
from psfkit.measure.capture import Cutout
from psfkit.measure.glare import Shadows
from psfkit.measure.lens2zernike.field import PatchWaves
from psfkit.optics.coding import root_encode
from psfkit.optics.field import PSFField, even_nodes
from psfkit.optics.frame import Frame
from psfkit.optics.kernels import resized
from psfkit.optics.mtf import otf_variance, probe_frequencies, probe_otf
from psfkit.optics.otf import half_spectrum
from psfkit.optics.radial import from_centre

MOST_PHOTOS = 96  # more tell nothing new, so a random sample of them is kept
IN_CELL = (2, 8)  # of a cell's patches the better half is used, but no fewer or more than this
BANDS = ((0.02, 0.06), (0.1, 0.25), (0.4, 0.6))  # coarse detail, fine, and noise; cycles per pixel
CLEAR_BLUR = 0.12  # RMS, of the OTF from a perfect lens's
# How far apart two photographs' OTFs are, in units of their joint uncertainty.
ALIKE, UNLIKE = 0.8, 1.4
VOTING_DOUBT = 0.06  # no photograph counts as surer than this beside another
PROFILE_DOUBT = 0.04  # nor does a profile, however many it is made of
RIVAL_SHARE = 0.25  # so many photographs that agree on another lens are no accident
LONGER_NODES = 13
LEAST_FOR_DECENTRING = 4  # photographs
DECENTRING_FLOOR = 0.02  # RMS, of the OTF; what scenes alone make one side differ by
ROUND_WITHIN = 0.4  # the height over which decentring fades to none on the axis


@dataclass(frozen=True, eq=False)
class Witness:
    """All that is kept of one photograph: about 80 kB."""

    name: str
    readings: Tensor  # (n, width): what the estimator read in each patch
    points: Tensor  # (n, 2), in half-diagonals from the centre
    detail: Tensor  # (n,): the fine detail above the noise, which defocus and shake take away
    crispness: float  # a typical patch's fine detail over its coarse
    otfs: Tensor  # (heights, 3, probes), by this photograph alone
    uncertainty: float
    scale: int
    reduced: Witness | None = None  # of a reduced copy, where the blur may be wide
    waves: PatchWaves | None = None  # for the method that asks for them
    shadows: Shadows | None = None  # where glare is asked for

    @classmethod
    def of(cls, name: str, estimator: Estimator, frame: Frame, cutout: Cutout) -> Witness:
        witness, alone = _witness(name, estimator, choose_patches(frame), cutout)
        if patches := reduced_patches(frame, alone):
            return replace(witness, reduced=_witness(name, estimator, patches, cutout)[0])
        return witness


def _witness(
    name: str, estimator: Estimator, patches: Patches, cutout: Cutout
) -> tuple[Witness, BlindField]:
    points = from_centre(cutout.in_frame(patches.points), cutout.frame_px)
    readings = estimator.read(patches.light, points)
    alone = field_of(estimator, readings, points, cutout.frame_px, patches.scale)
    table = alone.reading.at(torch.linspace(0.1, 0.9, 5, device=points.device))
    power = windowed_spectra(root_encode(patches.light[:, 1:2]))[:, 0].abs().square()
    frequency = torch.hypot(*half_spectrum((PATCH_PX, PATCH_PX), points.device))
    coarse, fine, noise = (
        power[:, (frequency > low) & (frequency < high)].mean(1) for low, high in BANDS
    )
    otfs = table.otfs(*probe_frequencies(points.new_zeros(())))
    doubt = float(table.uncertainty.mean())
    crispness = float(((fine - noise) / (coarse + 1e-12)).median())
    witness = Witness(name, readings, points, fine - noise, crispness, otfs, doubt, patches.scale)
    return witness, alone


@dataclass(eq=False)
class Sample:
    """An even sample of at most MOST_PHOTOS of the witnesses that were added."""

    kept: list[Witness] = field(default_factory=list)
    count: int = 0

    def add(self, witness: Witness) -> None:
        self.count += 1
        if len(self.kept) < MOST_PHOTOS:
            self.kept.append(witness)
        elif (place := random.Random(self.count).randrange(self.count)) < MOST_PHOTOS:
            self.kept[place] = witness


def _unsmeared(witnesses: Sequence[Witness]) -> Sequence[Witness]:
    """Return them less those in which shake or defocus hides the lens.

    The estimator finds no lens blur in those, though they are softer than photographs that show it.
    """
    shows = [bool(otf_variance(one.otfs - 1).mean() > CLEAR_BLUR**2) for one in witnesses]
    if sum(shows) < 2:
        return witnesses
    usual = median(one.crispness for one in compress(witnesses, shows))
    return [
        one for one, does in zip(witnesses, shows, strict=True) if does or one.crispness > usual
    ]


def consensus(witnesses: Sequence[Witness]) -> tuple[list[Witness], Witness | None]:
    """Return those that agree with the most and surest, and one that stands for a rival lens."""
    witnesses = _unsmeared(witnesses)
    otfs = torch.stack([one.otfs for one in witnesses])
    doubt = torch.tensor([one.uncertainty for one in witnesses]).clamp(min=VOTING_DOUBT)
    apart = torch.stack([otf_variance(otfs - one).mean(1).sqrt() for one in otfs]).cpu()
    apart /= torch.hypot(doubt, doubt[:, None])
    # No photograph votes for itself: a sharp subject alone can make the estimator very sure.
    votes = (ALIKE - apart).clamp(min=0).fill_diagonal_(0) @ (1 / doubt)
    best = int((votes + 1e-3 / doubt).argmax())
    unlike = apart[apart[best] < ALIKE].median(0).values > UNLIKE
    support, rival = (((apart < ALIKE) & unlike).sum(1) * unlike).max(0)
    order = sorted(range(len(witnesses)), key=lambda n: n != best)
    agreeing = [witnesses[n] for n in order if apart[best, n] < ALIKE]
    return agreeing, witnesses[int(rival)] if support >= RIVAL_SHARE * len(witnesses) else None


def _best_patches(witnesses: Sequence[Witness]) -> tuple[Tensor, Tensor]:
    """Return the readings and points of the most detailed patches in each part of the frame."""
    count = min(max(len(witnesses) // 2, IN_CELL[0]), IN_CELL[1], len(witnesses))
    best = torch.stack([one.detail for one in witnesses]).topk(count, 0).indices[..., None]
    readings, points = (
        torch.stack([getattr(one, part) for one in witnesses]).take_along_dim(best, 0).flatten(0, 1)
        for part in ("readings", "points")
    )
    return readings, points


def _decentring(
    estimator: Estimator, witnesses: Sequence[Witness], frame_px: tuple[int, int], nodes: Tensor
) -> Tensor:
    """Return what to add to a centred lens's kernels at the nodes.

    Opposite halves of the frame are read apart. What they differ by counts as far as two separate
    sets of photographs agree on it.
    """
    radii = from_centre(nodes, frame_px)
    slopes = radii / radii.norm(dim=1, keepdim=True).clamp(min=ROUND_WITHIN)
    sets, total = [_best_patches(witnesses[start::2]) for start in (0, 1)], nodes.new_zeros(())
    scale = witnesses[0].scale
    for axis in (0, 1):
        changes = []
        for readings, points in sets:
            side = points[:, axis] / points.norm(dim=1).clamp(min=ROUND_WITHIN)
            if not ((side > 0).any() and (side < 0).any()):
                return total
            more, less = (
                field_of(
                    estimator, readings[half], points[half], frame_px, scale, len(witnesses) // 2
                ).kernels_at(nodes)
                for half in (side > 0, side < 0)
            )
            changes.append((more - less) / (2 * side.abs().mean()))
        first, second = map(probe_otf, changes)
        shared, whole = (
            (first * second.conj()).real.mean(),
            otf_variance((first + second) / 2).mean(),
        )
        share = ((shared - DECENTRING_FLOOR**2) / (whole + 1e-12)).clamp(0, 1)
        total = total + share * (changes[0] + changes[1]) / 2 * slopes[:, axis, None, None, None]
    return total


def pooled_field(
    estimator: Estimator, witnesses: Sequence[Witness], frame_px: tuple[int, int]
) -> tuple[PSFField, float]:
    """Return the field of photographs of one size, and the share of its blur that it holds.

    As in blind correction, that is less than all where the blur may not be the lens's.
    """
    centred = field_of(estimator, *_best_patches(witnesses), frame_px, 1, len(witnesses))
    reduced = [one.reduced for one in witnesses if one.reduced]
    if 2 * len(reduced) >= len(witnesses):
        wide = field_of(
            estimator, *_best_patches(reduced), frame_px, reduced[0].scale, len(reduced)
        )
        centred, witnesses = (wide, reduced) if is_better(wide, centred) else (centred, witnesses)
    grid = even_nodes(frame_px, LONGER_NODES)
    (rows, columns, _), nodes = grid.shape, grid.flatten(0, 1).to(centred.reading.lobes)
    kernels, share = centred.kernels_at(nodes), confidence(centred)
    if len(witnesses) >= LEAST_FOR_DECENTRING:
        kernels = kernels + _decentring(estimator, witnesses, frame_px, nodes)
    kernels = torch.lerp(resized(nodes.new_ones(1, 1), kernels.shape[-1]), kernels, share)
    psf_field = PSFField.from_kernels(kernels.unflatten(0, (rows, columns)), frame_px)
    # The estimator is surest of a sharp photograph, but few photographs say little of a lens.
    least = PROFILE_DOUBT * (1 + len(witnesses) ** -0.5)
    uncertainty = centred.uncertainty_at(nodes).view(rows, columns).clamp(min=least)
    return replace(psf_field, uncertainty=uncertainty), share
