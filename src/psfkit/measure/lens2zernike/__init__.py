"""Lens2Zernike: a wavefront from one patch of a photograph."""
