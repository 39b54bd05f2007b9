"""A latent diffusion model that restores in one step, such as SD-Turbo, through diffusers."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from psfkit.errors import PsfkitError, require_extra
from psfkit.optics.coding import root_decode, root_encode, srgb_decode, srgb_encode
from psfkit.restore.lensbridge.lora import Layers

ENCODER_RANK, UNET_RANK = 16, 32
OVERLAP_PX = 64  # makes a frame's tiles about as large as the pictures that the model was made for
# The UNet's other layers read the prompt or the time, which never change.
UNCHANGING = ("time_emb", "attn2.to_k", "attn2.to_v")
FILES = [
    "*.json",
    "*.txt",
    *(f"{part}/*model.safetensors" for part in ("vae", "unet", "text_encoder")),
]


def _folder(name: str, revision: str | None) -> tuple[Path, dict[str, Any]]:
    """Return where a model's files are, and the configuration that finds the same ones again."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name), {"name": str(Path(name).resolve())}
    folder = Path(snapshot_download(name, revision=revision, allow_patterns=FILES))
    return folder, {"name": name, "revision": folder.name}


class OneStepDiffusion(nn.Module):
    """Takes the photograph's latent for the last and noisiest step, under the empty prompt."""

    pretrained = True
    prompt: Tensor

    def __init__(self, name: str, revision: str | None = None) -> None:
        super().__init__()
        require_extra("a diffusion backbone", "diffusion", "diffusers", "transformers")
        from diffusers import AutoencoderKL, DDPMScheduler, UNet2DConditionModel
        from transformers import CLIPTextModel, CLIPTokenizer

        local: dict[str, Any] = {"use_safetensors": True, "local_files_only": True}
        try:
            folder, self.config = _folder(name, revision)
            with torch.device("cpu"), torch.no_grad():
                self.vae: Any = AutoencoderKL.from_pretrained(folder / "vae", **local)
                self.unet: Any = UNet2DConditionModel.from_pretrained(folder / "unet", **local)
                schedule: Any = DDPMScheduler.from_pretrained(folder / "scheduler", **local)
                tokenizer = CLIPTokenizer.from_pretrained(folder / "tokenizer", **local)
                words = tokenizer("", padding="max_length", return_tensors="pt").input_ids
                local["dtype"] = torch.float32  # or transformers computes in the file's own type
                prompt = CLIPTextModel.from_pretrained(folder / "text_encoder", **local)(words)[0]
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise PsfkitError(f"the backbone {name} could not be loaded: {cause}") from error
        if schedule.config.prediction_type != "epsilon":
            raise PsfkitError(f"the backbone {name} does not predict noise, as SD-Turbo does")
        self.register_buffer("prompt", prompt, persistent=False)
        self.time, self.signal = len(schedule) - 1, float(schedule.alphas_cumprod[-1])
        self.patch_px = self.unet.config.sample_size << len(self.vae.config.block_out_channels) - 1
        self.steps_px = (max(self.patch_px - OVERLAP_PX, OVERLAP_PX),) * 2
        self.register_state_dict_post_hook(_left_out)
        self.register_load_state_dict_pre_hook(_put_back)

    def layers(self) -> Layers:
        return [
            (layer, rank)
            for part, rank in ((self.vae.encoder, ENCODER_RANK), (self.unet, UNET_RANK))
            for name, layer in part.named_modules()
            if isinstance(layer, nn.Conv2d | nn.Linear) and not any(n in name for n in UNCHANGING)
        ]

    def forward(self, code: Tensor) -> Tensor:
        scale = self.vae.config.scaling_factor
        latent = scale * self.vae.encode(2 * srgb_encode(root_decode(code)) - 1).latent_dist.mean
        noise = self.unet(latent, self.time, self.prompt.expand(len(code), -1, -1)).sample
        clean = (latent.float() - (1 - self.signal) ** 0.5 * noise.float()) / self.signal**0.5
        picture = self.vae.decode(clean / scale).sample.float()
        return root_encode(srgb_decode((picture + 1) / 2))


def _left_out(_: nn.Module, state: dict[str, Tensor], prefix: str, *__: Any) -> None:
    for name in [name for name in state if name.startswith(prefix)]:
        del state[name]


def _put_back(backbone: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, part in backbone.named_children():
        part.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=True)
