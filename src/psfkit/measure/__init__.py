"""From captures to a PSF field."""
