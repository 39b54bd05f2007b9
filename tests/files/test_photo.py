import numpy as np
import pytest

from psfkit.errors import PsfkitError
from psfkit.files import LINEAR, SRGB, Photo


@pytest.mark.parametrize(("channels", "colours"), [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_colour_is_a_view_without_alpha(noise, channels, colours):
    pixels = noise(channels)
    colour = Photo.of(pixels).colour
    assert colour.shape == (9, 13, colours) and np.shares_memory(colour, pixels)


def test_arrays_are_srgb_unless_linear(noise):
    photo = Photo.of(noise(dtype=np.float64))
    assert photo.tone is SRGB and Photo.of(photo) is photo
    assert Photo.of(noise(), linear=True).tone is LINEAR


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ([[1]], "NumPy array"),
        (np.zeros((0, 4)), "empty"),
        (np.zeros(4), r"\(H, W\)"),
        (np.zeros((3, 8, 8)), r"\(H, W\)"),
        (np.zeros((2, 2), np.int64), "not int64"),
        (np.array([[0, np.nan]]), "NaN"),
        (np.array([[0, -np.inf]]), "infinite"),
    ],
)
def test_what_is_not_a_picture_is_refused(image, cause):
    with pytest.raises(PsfkitError, match=cause):
        Photo.of(image)
