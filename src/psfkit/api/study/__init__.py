"""The precompensation paper's preference study: drawing its trials, and analysing the answers."""

from psfkit.api.study.analysis import analyse
from psfkit.api.study.trials import draw

__all__ = ["analyse", "draw"]
