"""LPIPS (Zhang et al. 2018) on VGG-16, through the `lpips` extra."""

import warnings
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from psfkit.errors import PsfkitError, require_extra
from psfkit.metrics.pieces import floats

WEIGHTS = "timm/vgg16.tv_in1k"  # torchvision's ImageNet weights, on Hugging Face
HEADS = "weights/v0.1/vgg.pth"
SIDES_PX = (16, 2048)  # the network takes about 1.5 GB a megapixel


@cache
def _network() -> nn.Module:
    require_extra("LPIPS", "lpips", "lpips", "huggingface_hub")
    import lpips
    from huggingface_hub import hf_hub_download

    try:
        weights = load_file(hf_hub_download(WEIGHTS, "model.safetensors"))
    except OSError as error:
        raise PsfkitError(f"LPIPS could not download {WEIGHTS}: {error}") from error
    with warnings.catch_warnings(action="ignore"):  # of how lpips calls torchvision
        network = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
    # The package's own file is of a format that torch's guarded loader no longer reads.
    heads = torch.load(Path(lpips.__file__).parent / HEADS, "cpu", weights_only=False)
    network.load_state_dict(heads, strict=False)
    # Each slice keeps the layers' numbers in VGG's features.
    names = network.net.state_dict()
    network.net.load_state_dict(
        {name: weights["features." + name.partition(".")[2]] for name in names}
    )
    return network.eval()


@torch.no_grad()
def lpips(result: Tensor, reference: Tensor) -> Tensor:
    """Return the perceptual distance of two pictures (C, H, W); 0 if they are equal."""
    if not SIDES_PX[0] <= min(result.shape[1:]) <= max(result.shape[1:]) <= SIDES_PX[1]:
        raise PsfkitError("LPIPS takes pictures of {} to {} px a side".format(*SIDES_PX))
    return _network()(
        *(floats(one).expand(1, 3, -1, -1) for one in (result, reference)), normalize=True
    ).squeeze()
