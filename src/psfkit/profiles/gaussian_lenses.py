"""PIABC's 80 Gaussian lenses (its section 4.1.4)."""

import random

from psfkit.errors import UsageError
from psfkit.optics.gaussian import GaussianLens

LENSES = {"train": range(1, 41), "test": range(41, 81)}
OUTER_PX, INNER_PX, OFF_CENTRE_PX = (1.0, 2.5), (0.8, 2.0), range(-5, 16, 2)
# The paper gives none of these. They make a blurred photograph's PSNR about 24 dB, as its own is.
SHIFT_PX, EXPONENT, ELONGATION, GROWTH = (3.0, 7.0), (0.8, 1.5), (1.0, 1.6), (0.4, 1.2)


def gaussian_lens(number: int) -> GaussianLens:
    """Return one of the 80 lenses. The blur rises from red to blue, or from blue to red."""
    if not any(number in numbers for numbers in LENSES.values()):
        raise UsageError(f"the Gaussian lenses are numbered 1 to 80, not {number}")
    draw = random.Random(number).random  # the one method whose sequence Python keeps for ever

    def within(limits: tuple[float, float]) -> float:
        return limits[0] + (limits[1] - limits[0]) * draw()

    def ordered(limits: tuple[float, float]) -> tuple[float, float, float]:
        red, green, blue = sorted((within(limits) for _ in "rgb"), reverse=red_widest)
        return red, green, blue

    red_widest, outwards = draw() < 0.5, 1 if draw() < 0.5 else -1
    x, y = (OFF_CENTRE_PX[int(draw() * len(OFF_CENTRE_PX))] for _ in "xy")
    return GaussianLens(
        outer_px=ordered(OUTER_PX),
        inner_px=ordered(INNER_PX),
        shift_px=(outwards * within(SHIFT_PX), 0.0, -outwards * within(SHIFT_PX)),
        exponent=within(EXPONENT),
        elongation=within(ELONGATION),
        growth=within(GROWTH),
        off_centre_px=(x, y),
    )
