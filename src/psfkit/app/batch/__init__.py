"""Many photos through one function, on this machine or on a Ray cluster."""

from psfkit.app.batch.correction import correct_files
from psfkit.app.batch.tasks import Outcome

__all__ = ["Outcome", "correct_files"]
