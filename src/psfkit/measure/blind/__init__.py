"""The PSF field and the noise of a camera, estimated from an ordinary photograph."""
