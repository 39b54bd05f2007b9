"""The rays that pass a design from points of the scene, which lie along +y.

No ray is aimed: a fan finds where the light gets in, and a grid covers that place. So the stop, the
rims and the pupil's own distortion all count as they do in the glass.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psfkit.errors import PsfkitError
from psfkit.profiles.designs.loading import Design

GREEN_NM = 540.0
FAN_RAYS, GRID_RAYS, ANGLES = 768, 40, 48
LEAST_FAN_RAYS = 4
FIELD_TOLERANCE = 1.03  # how far past its stated field a design is still believed


@dataclass(frozen=True, eq=False)
class Rays:
    """On the image plane, in mm: places and direction cosines as x + iy, and optical paths."""

    places: np.ndarray
    directions: np.ndarray
    paths: np.ndarray
    passed: np.ndarray


@dataclass(frozen=True, eq=False)
class Stopped:
    """A design at one aperture."""

    design: Design
    f_number: float

    @property
    def _pupil_radius(self) -> float:
        return self.design.focal / self.f_number / 2

    @cached_property
    def _radii(self) -> np.ndarray:
        """The radius that light passes on each surface. No rim cuts the beam on the axis."""
        rim = 1j * self._pupil_radius * np.linspace(0, 1, 33)
        _, beam = self._trace(np.zeros(1), rim, GREEN_NM, None)
        if not np.isfinite(beam).all():
            raise PsfkitError(f"rays do not pass through this design at f/{self.f_number:.3g}")
        stop = self.design.optic.surfaces.stop_index
        radii = np.maximum(self.design.clear_radii[1:], 1.01 * beam)
        radii[stop - 1], radii[-1] = beam[stop - 1], math.inf
        return radii

    def _trace(
        self, angles: np.ndarray, entries: np.ndarray, nm: float, radii: np.ndarray | None
    ) -> tuple[Rays, np.ndarray]:
        """Return the rays through `entries` on the first vertex's plane, and how far from the
        axis they reach on each surface."""
        from optiland.rays import RealRays

        angles, entries = np.broadcast_arrays(angles, entries)
        shape, angles, entries = angles.shape, angles.ravel(), entries.ravel()
        across, along, paths = 1j * np.sin(angles), np.cos(angles), entries.imag * np.sin(angles)
        if (distance := self.design.object_distance) < math.inf:
            offsets = entries + 1j * np.tan(angles) * (distance + self._entrance)
            paths = np.hypot(np.abs(offsets), distance)
            across, along = offsets / paths, distance / paths
        back = self.design.focal  # a ray must start in front of a hollow first surface
        start, ones = entries - back * across, np.ones(len(entries))
        place, direction = (
            (start.real, start.imag, -back * along),
            (across.real, across.imag, along),
        )
        rays = RealRays(*place, *direction, ones, ones * nm / 1e3)
        left, heights = np.arange(len(entries)), []
        for number, surface in enumerate(self.design.optic.surfaces[1:]):
            with np.errstate(all="ignore"):
                surface.trace(rays, record=False)
            heights.append(np.hypot(rays.x, rays.y).max(initial=0))
            if radii is not None:  # lost rays would keep an asphere's solver going
                passed = (np.hypot(rays.x, rays.y) <= radii[number]) & (rays.i > 0) & (rays.N > 0)
                left = left[passed]
                for name in ("x", "y", "z", "L", "M", "N", "i", "w", "opd"):
                    setattr(rays, name, getattr(rays, name)[passed])
            if not len(left):
                break
        parts, unit = np.full((3, len(entries)), math.nan, complex), self.design.unit_mm
        parts[0, left], parts[1, left] = unit * (rays.x + 1j * rays.y), rays.L + 1j * rays.M
        parts[2, left] = unit * (paths[left] + rays.opd)
        places, directions, paths = parts.reshape(3, *shape)
        return Rays(places, directions, paths.real, np.isfinite(paths)), np.array(heights)

    @cached_property
    def _entrance(self) -> float:
        return float(self.design.optic.paraxial.EPL())

    def _fans(self, angles: np.ndarray) -> np.ndarray:
        """Return the lowest and highest entry that passes, and the image height in mm, (3, n)."""
        slope = np.tan(angles)[:, None]
        span = 1.5 * self._pupil_radius + 0.6 * slope * (
            abs(self._entrance) + self.design.focal / 8
        )
        entries = span * np.linspace(-1, 1, FAN_RAYS) - self._entrance * np.sin(angles)[:, None]
        rays, found = self._trace(angles[:, None], 1j * entries, GREEN_NM, self._radii)[0], []
        for entry, passed, places in zip(entries, rays.passed, rays.places, strict=True):
            runs = np.flatnonzero(np.diff(passed, prepend=False, append=False)).reshape(-1, 2)
            first, last = max(runs.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
            if last - first < LEAST_FAN_RAYS:
                found.append((math.nan,) * 3)
                continue
            step = entry[1] - entry[0]
            height = float(np.median(places[first:last].imag))
            found.append((entry[first] - step, entry[last - 1] + step, height))
        return np.array(found).T

    def field(self, half_diagonal_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """Return rising angles, and their image heights in mm, as far as the design holds."""
        design, fields = self.design, self.design.optic.fields
        widest = min(1.25 * half_diagonal_mm / design.unit_mm / design.focal, math.radians(85))
        kind, stated = type(fields.field_definition).__name__, float(fields.max_field)
        if kind == "AngleField" and stated:
            widest = min(widest, FIELD_TOLERANCE * math.radians(stated))
        angles = np.linspace(0, widest, ANGLES)
        heights = self._fans(angles)[2]
        heights[0] *= 0
        good = np.logical_and.accumulate(np.diff(heights, prepend=-1) > 0)
        if good.sum() < 2:
            raise PsfkitError("rays do not pass through this design")
        angles, heights = angles[good], heights[good]
        if kind.endswith("ImageHeightField") and stated:
            within = np.minimum(heights, FIELD_TOLERANCE * stated * design.unit_mm)
            return np.interp(within, heights, angles), within
        return angles, heights

    def bundles(self, angles: np.ndarray, wavelengths_nm: tuple[float, ...]) -> list[Rays]:
        """Return, for each wavelength, a grid of rays (angles, rays) that covers the pupil."""
        low, high, _ = self._fans(angles)[..., None]
        x, y = (part.ravel() for part in np.mgrid[-1 : 1 : GRID_RAYS * 1j, 0 : 1 : GRID_RAYS * 1j])
        width = np.maximum(self._pupil_radius, (high - low) / 2) * (1.02 + 0.3 * angles[:, None])
        entries = width * x + 1j * (low + (high - low) * y)
        return [self._trace(angles[:, None], entries, nm, self._radii)[0] for nm in wavelengths_nm]
