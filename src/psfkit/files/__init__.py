"""Photographs on disk: reading, writing, tone curves, metadata and the names of results."""

from psfkit.files.camera.developing import developed
from psfkit.files.camera.samples import RawPhoto
from psfkit.files.dump import DumpLayout, read_dump
from psfkit.files.folders import find_photos, find_shots
from psfkit.files.identify import is_raw
from psfkit.files.jobs import Job, check_target, distinct, plan
from psfkit.files.metadata import Metadata
from psfkit.files.photo import Photo
from psfkit.files.raw import read_raw
from psfkit.files.reading import read
from psfkit.files.tone import LINEAR, SRGB, ToneCurve
from psfkit.files.video import is_video, rewrite_video
from psfkit.files.writing import write
from psfkit.files.xmp import CORRECTED, PRECOMPENSATED, SIMULATED

__all__ = [
    "CORRECTED",
    "LINEAR",
    "PRECOMPENSATED",
    "SIMULATED",
    "SRGB",
    "DumpLayout",
    "Job",
    "Metadata",
    "Photo",
    "RawPhoto",
    "ToneCurve",
    "check_target",
    "developed",
    "distinct",
    "find_photos",
    "find_shots",
    "is_raw",
    "is_video",
    "plan",
    "read",
    "read_dump",
    "read_raw",
    "rewrite_video",
    "write",
]
