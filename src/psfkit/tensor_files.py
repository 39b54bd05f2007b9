"""The container of profiles and weights: safetensors with one JSON document. Nothing is pickled."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from psfkit.errors import PsfkitError

KEY = "psfkit"  # of the document in the safetensors metadata


def _check_finite(tensors: Mapping[str, Tensor]) -> None:
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise ValueError(f"{name} holds NaN or infinity")


def packed(document: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> bytes:
    """Return a file's bytes. The document must hold `kind` and `format_version`."""
    _check_finite(tensors)
    copies = {name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()}
    return save(copies, {KEY: json.dumps(document, allow_nan=False)})


def kind_of(path: str | os.PathLike[str]) -> str | None:
    """Return what a file says that it holds. One that cannot be read is left to `opened`."""
    with (
        suppress(OSError, SafetensorError, ValueError, LookupError, TypeError),
        safe_open(path, "pt") as file,
    ):
        return json.loads(file.metadata()[KEY])["kind"]
    return None


@contextmanager
def opened(
    path: str | os.PathLike[str], kind: str, newest: int
) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """Yield a file's document and float32 tensors. Failing to make sense of them means damage."""
    Path(path).open("rb").close()  # the system's own words for a file that cannot be read
    try:
        with safe_open(path, "pt") as file:
            document = json.loads((file.metadata() or {}).get(KEY, "{}"))
            if document.get("kind") != kind:
                raise PsfkitError(f"is not a psfkit {kind} file")
            if (version := document["format_version"]) > newest:
                raise PsfkitError(f"is of format {version}, which needs a newer psfkit")
            # Copied, so that they outlive any change to the file.
            tensors = {name: file.get_tensor(name).float().clone() for name in file.keys()}  # noqa: SIM118
        _check_finite(tensors)
        yield document, tensors
    except SafetensorError as error:
        raise PsfkitError(f"is damaged, cut short, or not a psfkit {kind} file") from error
    except KeyError as error:
        raise PsfkitError(f"is damaged: {error} is missing") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RuntimeError) as error:
        raise PsfkitError(f"is damaged: {str(error).splitlines()[0]}") from error
