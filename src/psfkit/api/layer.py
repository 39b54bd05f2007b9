"""A lens as a differentiable layer."""

from torch import Tensor, nn

from psfkit.api.photos import ProfileOrPath, profile_of
from psfkit.errors import PsfkitError
from psfkit.optics.blur import blur, blur_adjoint
from psfkit.optics.field import PSFField
from psfkit.profiles.densifying import filled_in
from psfkit.profiles.placing import placed


class Blur(nn.Module):
    """A profile's blur on float32 linear light (..., 1 or 3, H, W), on whichever device that is.

    The pictures are the profile's whole frame, at any size. It is linear, and has no weights.
    """

    def __init__(
        self,
        profile: ProfileOrPath,
        *,
        focal_mm: float | None = None,
        f_number: float | None = None,
    ) -> None:
        super().__init__()
        self.field = filled_in(profile_of(profile).setting_for(focal_mm, f_number).field)
        self._latest = self.field

    def _on(self, light: Tensor) -> PSFField:
        if light.ndim < 3 or light.shape[-3] not in (1, 3):
            raise PsfkitError(f"pictures are (..., 1 or 3, H, W), not {tuple(light.shape)}")
        field, size_px = self._latest, (light.shape[-1], light.shape[-2])
        if field.frame_px != size_px:
            field = self._latest = placed(self.field, size_px, None, None)
        return field

    def forward(self, light: Tensor) -> Tensor:
        return blur(light.float(), self._on(light))

    def adjoint(self, image: Tensor) -> Tensor:
        """Return the transpose of the blur applied to pictures."""
        return blur_adjoint(image.float(), self._on(image))
