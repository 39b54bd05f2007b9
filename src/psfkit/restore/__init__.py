"""From a photograph and its PSF field to a sharper photograph."""
