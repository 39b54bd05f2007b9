"""A network as an ONNX graph, checked against torch."""

import logging
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from psfkit.errors import PsfkitError, require_extra
from psfkit.networks.precision import full_precision

TOLERANCE = 2e-3  # of an output's largest value
_ATEN = torch.ops.aten
# These treat real and imaginary parts alike, and ONNX has no complex numbers to do them on.
_PART_BY_PART = (
    _ATEN.unsqueeze.default,
    _ATEN.sum.dim_IntList,
    _ATEN.mean.dim,
    _ATEN.flip.default,
    _ATEN.select.int,
    _ATEN.slice.Tensor,
    _ATEN.view.default,
    _ATEN.permute.default,
    _ATEN.expand.default,
    _ATEN.clone.default,
    _ATEN.index.Tensor,
    _ATEN.squeeze.dims,
    _ATEN.alias.default,
)


def _part_by_part(
    operation: Callable[..., Tensor], values: Tensor, *more: Any, **named: Any
) -> Tensor:
    if not values.is_complex():
        return NotImplemented
    return torch.complex(
        *(operation(part, *more, **named) for part in torch.view_as_real(values).unbind(-1))
    )


def _product(operation: Callable[..., Tensor], first: Tensor, second: Tensor) -> Tensor:
    if not first.is_complex():
        return NotImplemented
    (a, b), (c, d) = (torch.view_as_real(one).unbind(-1) for one in (first, second))
    return torch.complex(operation(a, c) - operation(b, d), operation(a, d) + operation(b, c))


def _frequencies(count: int, spacing: float = 1.0, **_: Any) -> Tensor:
    return ((torch.arange(count) + count // 2) % count - count // 2) / (count * spacing)


def _half_frequencies(count: int, spacing: float = 1.0, **_: Any) -> Tensor:
    return torch.arange(count // 2 + 1) / (count * spacing)


def _times(values: Tensor, factor: Any) -> Tensor:
    if isinstance(factor, complex) and not values.is_complex():
        return torch.complex(values * factor.real, values * factor.imag)
    return NotImplemented


def _inverse(matrices: Tensor, **_: Any) -> tuple[Tensor, Tensor]:
    a, b, c, d = matrices.flatten(-2).unbind(-1)  # only 2x2 ones are inverted
    inverses = torch.stack([d, -b, -c, a], -1) / (a * d - b * c)[..., None]
    return inverses.view_as(matrices), torch.zeros_like(a, dtype=torch.int32)


def _addcmul(start: Tensor, first: Tensor, second: Tensor, value: float = 1) -> Tensor:
    return start + value * first * second


# What torch's exporter lacks, in terms of what it has.
_REWRITTEN = {
    **{one: partial(_part_by_part, one) for one in _PART_BY_PART},
    **{one: partial(_product, one) for one in (_ATEN.mm.default, _ATEN.bmm.default)},
    _ATEN.mul.Tensor: _times,
    _ATEN.addcmul.default: _addcmul,
    _ATEN.linalg_inv_ex.default: _inverse,
    _ATEN.hypot.default: lambda x, y: (x * x + y * y).sqrt(),
    _ATEN.fft_fftfreq.default: _frequencies,
    _ATEN.fft_rfftfreq.default: _half_frequencies,
}


class _PlainConjugates(TorchFunctionMode):
    """torch only flags a tensor as conjugated, which a traced graph cannot show."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), named: Any = None) -> Any:
        if function is Tensor.conj and args[0].is_complex():
            return torch.complex(args[0].real, -args[0].imag)
        return function(*args, **named or {})


class _Graph(nn.Module):
    def __init__(self, network: nn.Module, run: Callable[..., tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.network, self.run = network, run

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with _PlainConjugates():
            return self.run(self.network, *inputs)


def onnx_bytes(
    network: nn.Module,
    run: Callable[..., tuple[Tensor, ...]],
    inputs: dict[str, Tensor],
    outputs: Sequence[str],
) -> tuple[bytes, float]:
    """Return the graph of `run(network, *inputs)`, and how far ONNX Runtime is from torch."""
    require_extra("ONNX", "onnx", "onnxscript", "onnxruntime")
    import onnxruntime
    from onnxscript import optimizer

    graph, examples = _Graph(network, run).eval(), tuple(inputs.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with full_precision(), torch.no_grad(), warnings.catch_warnings(action="ignore"):
        expected = graph(*examples)  # first, so that what is cached on the way is real
        table: Any = torch.export.default_decompositions()
        table.update(_REWRITTEN)
        program = torch.export.export(graph, examples).run_decompositions(table)
        made = torch.onnx.export(
            program, input_names=list(inputs), output_names=outputs, verbose=False, optimize=False
        )
    assert made
    # The exporter's own optimiser takes a floor of 1e-8 for zero, and drops it.
    optimizer.fold_constants(made.model)
    optimizer.remove_unused_nodes(made.model)
    model = made.model_proto
    for node in model.graph.node:  # these hold the paths of this machine's source files
        del node.metadata_props[:]
    session = onnxruntime.InferenceSession(data := model.SerializeToString())
    results = session.run(None, {name: one.numpy() for name, one in inputs.items()})
    errors = [
        (torch.from_numpy(a) - b).abs().max() / b.abs().max()
        for a, b in zip(results, expected, strict=True)
    ]
    if not (error := float(torch.stack(errors).max())) < TOLERANCE:
        raise PsfkitError(f"the ONNX graph differs from torch by {error:.2g}, so it is not written")
    return data, error
