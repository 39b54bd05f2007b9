"""The container of profiles and weights: safetensors with one JSON document. Nothing is pickled."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from psfkit.errors import PsfkitError

KEY = "psfkit"  # of the document in the safetensors metadata
LARGEST_HEADER_BYTES = 100_000_000  # safetensors' own limit
# What Python and torch raise when a value is not of the type, size or range that was expected.
_NONSENSE = (
    ValueError,
    TypeError,
    AttributeError,
    LookupError,
    ArithmeticError,
    AssertionError,
    RuntimeError,
)


def _check_finite(tensors: Mapping[str, Tensor]) -> None:
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise ValueError(f"{name} holds NaN or infinity")


def packed(document: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> bytes:
    """Return a file's bytes. The document must hold `kind` and `format_version`."""
    _check_finite(tensors)
    copies = {name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()}
    return save(copies, {KEY: json.dumps(document, allow_nan=False)})


def _document_of(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the document in a file's header. `safe_open` would need a path that is UTF-8."""
    with Path(path).open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        header = file.read(min(length, LARGEST_HEADER_BYTES))
    if not 0 < length == len(header):
        raise SafetensorError
    document = json.loads(json.loads(header).get("__metadata__", {}).get(KEY, "{}"))
    json.dumps(document, allow_nan=False)  # Python's JSON reads NaN and infinity too
    return document


def kind_of(path: str | os.PathLike[str]) -> str | None:
    """Return what a file says that it holds. One that cannot be read is left to `opened`."""
    with suppress(OSError, SafetensorError, *_NONSENSE):
        return _document_of(path)["kind"]
    return None


@contextmanager
def described(path: str | os.PathLike[str], kind: str, newest: int) -> Iterator[dict[str, Any]]:
    """Yield a file's document, from its header alone. Failing to make sense of it means damage."""
    try:
        document = _document_of(path)
        if document.get("kind") != kind:
            raise PsfkitError(f"is not a psfkit {kind} file")
        if (version := document["format_version"]) > newest:
            raise PsfkitError(f"is of format {version}, which needs a newer psfkit")
        yield document
    except SafetensorError as error:
        raise PsfkitError(f"is damaged, cut short, or not a psfkit {kind} file") from error
    except KeyError as error:
        raise PsfkitError(f"is damaged: {error} is missing") from error
    except _NONSENSE as error:
        raise PsfkitError("is damaged: " + str(error).partition("\n")[0]) from error


@contextmanager
def opened(
    path: str | os.PathLike[str], kind: str, newest: int
) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """Yield a file's document, as `described` does, and its tensors as float32."""
    with described(path, kind, newest) as document:
        stored = load(Path(path).read_bytes())
        if any(tensor.is_complex() for tensor in stored.values()):
            raise ValueError("it holds complex numbers")
        # Copied, so that they are aligned as torch's own are.
        tensors = {name: tensor.to(torch.float32, copy=True) for name, tensor in stored.items()}
        _check_finite(tensors)
        yield document, tensors
