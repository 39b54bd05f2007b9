"""Photographs on disk: reading, writing, tone curves, metadata and the names of results."""

from psfkit.files.folders import find_photos
from psfkit.files.jobs import Job, plan
from psfkit.files.metadata import Metadata
from psfkit.files.photo import Photo
from psfkit.files.reading import read
from psfkit.files.tone import LINEAR, SRGB, ToneCurve
from psfkit.files.writing import write
from psfkit.files.xmp import CORRECTED, SIMULATED

__all__ = [
    "CORRECTED",
    "LINEAR",
    "SIMULATED",
    "SRGB",
    "Job",
    "Metadata",
    "Photo",
    "ToneCurve",
    "find_photos",
    "plan",
    "read",
    "write",
]
