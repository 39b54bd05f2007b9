"""What follows from an estimate: how far to act on it, and whether it rules out a profile."""

import math

import torch
from torch import Tensor

from psfkit.measure.blind.estimate import BlindField
from psfkit.measure.blind.features import PATCH_PX, WINDOW_POWER, windowed_spectra
from psfkit.measure.blind.patches import Patches
from psfkit.optics.coding import between, root_encode
from psfkit.optics.field import Field
from psfkit.optics.mtf import PROBE_DIRECTIONS, otf_variance, probe_frequencies, probe_otf
from psfkit.optics.otf import half_spectrum, otf, otf_at
from psfkit.optics.radial import from_centre

# All but the ratios are RMS differences between OTFs.
UNSEEN_BLUR = 0.04
LEAST_DOUBT = 0.05  # scenes differ by this much even where the estimator is surer
SIGNIFICANCE = (1.5, 2.8)  # blur over its uncertainty: from "may be sharp" to "surely blurred"
SIGNATURE = (0.03, 0.08)  # from "the same everywhere" to "as only a lens blurs"
WITHOUT_SIGNATURE = 0.3  # the share of the correction that blur without a signature gets
PROFILE_TOLERANCE = 0.08
BANDS = ((0.12, 0.3), (0.02, 0.06))  # fine and coarse detail, in cycles per pixel
LEAST_PASSED = 0.01
BLUEST_SCENE = 0.55
FRINGE_PROBE = 0.06  # cycles per pixel along the radius, in the corners
FRINGES_PX = (0.35, 2.5)  # the mean lateral colour that the estimator can be relied on to see
LEAST_FRINGE_SHOWN = 0.3


def confidence(field: BlindField) -> float:
    """Return the share of a blind correction, 0 to 1, that the evidence supports.

    Too little correction is cheap and too much is not. A lens signs its blur by varying it with
    height, direction and colour; blur without that may as well be the scene's or the camera's.
    """
    reading = field.reading.at(torch.linspace(0.1, 0.9, 17).to(field.reading.lobes))
    otfs = reading.otfs(*probe_frequencies(reading.lobes.new_zeros(())))
    rings = otfs.unflatten(2, (-1, PROBE_DIRECTIONS))
    variation = (rings - rings.real.mean((0, 1, 3), keepdim=True)).flatten(2)
    blur, signature = (otf_variance(part).mean().sqrt() for part in (otfs - 1, variation))
    doubt = reading.uncertainty.mean().clamp(min=LEAST_DOUBT)
    is_blurred = between((blur - UNSEEN_BLUR) / doubt, SIGNIFICANCE)
    is_lens = between(signature, SIGNATURE)
    return float(is_blurred) * (WITHOUT_SIGNATURE + (1 - WITHOUT_SIGNATURE) * float(is_lens))


def _scene_blueness(patches: Patches, kernels: Tensor, noise: Tensor) -> Tensor:
    """Return the energy of fine over that of coarse detail in the scene that `kernels` imply.

    Scenes give 0.05 to 0.5. Undoing kernels that were never applied gives far more.
    """
    shape = PATCH_PX, PATCH_PX
    frequency = torch.hypot(*half_spectrum(shape, kernels.device))
    power = windowed_spectra(root_encode(patches.light)).abs().square()
    power -= WINDOW_POWER * noise.square().mean()
    passed = otf(kernels, shape).abs().square()
    scene = (power * frequency.square() / (passed + LEAST_PASSED)).mean((0, 1))
    fine, coarse = (scene[(frequency > low) & (frequency < high)].mean() for low, high in BANDS)
    return fine / coarse


def _lacks_fringes(seen: Tensor, claimed: Tensor, radii: Tensor) -> bool:
    """Return whether kernels (n, 3, k, k) show far less lateral colour than others claim.

    Raw converters remove it along with distortion. Undoing it again would put new fringes in.
    """
    phases = []
    for kernels in (seen, claimed.expand(-1, 3, -1, -1)):
        otfs = otf_at(kernels, *(FRINGE_PROBE * radii).T[..., None, None])[..., 0]
        phases.append((otfs[:, ::2] * otfs[:, 1:2].conj()).imag.mean(0))
    size_px = phases[1].square().mean().sqrt() / (
        2 * math.pi * FRINGE_PROBE * radii.norm(dim=1).mean()
    )
    shown = phases[0] @ phases[1] / (phases[1] @ phases[1] + 1e-12)
    return bool(FRINGES_PX[0] < size_px < FRINGES_PX[1] and shown < LEAST_FRINGE_SHOWN)


def contradicts(seen: BlindField, profile: Field, patches: Patches) -> bool:
    """Return whether a photograph lacks the profile's fringes, or is sharper than it allows.

    The estimator knows only ordinary lenses and the spectrum only ordinary scenes: both must agree
    that it is sharper.
    """
    kernels, own = profile.kernels_at(patches.points), seen.kernels_at(patches.points)
    if not patches.grey and _lacks_fringes(
        own, kernels, from_centre(patches.points, seen.frame_px)
    ):
        return True
    excess = probe_otf(own).abs() - probe_otf(kernels).abs()
    doubt = seen.uncertainty_at(patches.points).mean()
    if excess.mean() < PROFILE_TOLERANCE + doubt:
        return False
    return bool(_scene_blueness(patches, kernels, seen.reading.noise) > BLUEST_SCENE)


def understates(seen: BlindField, profile: Field, patches: Patches) -> bool:
    """Return whether a photograph surely shows far more lens blur than the profile holds."""
    own, claimed = (probe_otf(one.kernels_at(patches.points)).abs() for one in (seen, profile))
    doubt = seen.uncertainty_at(patches.points).mean()
    return bool((claimed - own).mean() > 2 * PROFILE_TOLERANCE + doubt) and confidence(seen) == 1
