"""From a photograph of a grid of discs to the PSF field of its lens."""
