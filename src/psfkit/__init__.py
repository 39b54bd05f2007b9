"""Measure optical blur and undo it.

The names below load on first use, since importing torch takes over a second.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from psfkit.api.adaptation import adapt as adapt
    from psfkit.api.calibration import calibrate as calibrate
    from psfkit.api.chart import chart as chart
    from psfkit.api.correction import correct as correct
    from psfkit.api.designs import import_design as import_design
    from psfkit.api.edges import sfr as sfr
    from psfkit.api.estimation import estimate as estimate
    from psfkit.api.estimation import estimate_each as estimate_each
    from psfkit.api.evaluation import evaluate as evaluate
    from psfkit.api.exporting import export as export
    from psfkit.api.fields import densify as densify
    from psfkit.api.fields import gaussian_profile as gaussian_profile
    from psfkit.api.layer import Blur as Blur
    from psfkit.api.precompensation import Precompensator as Precompensator
    from psfkit.api.precompensation import precompensate as precompensate
    from psfkit.api.simulation import simulate as simulate
    from psfkit.api.training import train as train
    from psfkit.api.tuning import tune as tune
    from psfkit.app.batch import correct_files as correct_files
    from psfkit.app.report import report as report
    from psfkit.errors import PsfkitError as PsfkitError
    from psfkit.errors import UsageError as UsageError
    from psfkit.files import Photo as Photo
    from psfkit.files import RawPhoto as RawPhoto
    from psfkit.files import read as read
    from psfkit.files import read_dump as read_dump
    from psfkit.files import read_raw as read_raw
    from psfkit.files import write as write
    from psfkit.optics.prescription import Eye as Eye
    from psfkit.profiles import store as store
    from psfkit.profiles.profile import Profile as Profile

__version__ = "0.1.0"

_MODULES = {
    "Blur": "api.layer",
    "Eye": "optics.prescription",
    "Photo": "files",
    "Precompensator": "api.precompensation",
    "Profile": "profiles.profile",
    "PsfkitError": "errors",
    "RawPhoto": "files",
    "UsageError": "errors",
    "adapt": "api.adaptation",
    "calibrate": "api.calibration",
    "chart": "api.chart",
    "correct": "api.correction",
    "correct_files": "app.batch",
    "densify": "api.fields",
    "estimate": "api.estimation",
    "estimate_each": "api.estimation",
    "evaluate": "api.evaluation",
    "export": "api.exporting",
    "gaussian_profile": "api.fields",
    "import_design": "api.designs",
    "precompensate": "api.precompensation",
    "read": "files",
    "read_dump": "files",
    "read_raw": "files",
    "report": "app.report",
    "sfr": "api.edges",
    "simulate": "api.simulation",
    "store": "profiles.store",
    "train": "api.training",
    "tune": "api.tuning",
    "write": "files",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'psfkit' has no attribute {name!r}")
    module = import_module(f"psfkit.{_MODULES[name]}")
    return getattr(module, name, module)  # `store` is a module itself


def __dir__() -> list[str]:
    return __all__
