import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import nn

import psfkit
from psfkit.networks.weights import load_network
from psfkit.optics.frame import Frame
from psfkit.optics.overview import Overview
from psfkit.restore.lensbridge import spectrum
from psfkit.restore.lensbridge.lora import Branch, attach, steered
from psfkit.restore.lensbridge.network import LensBridge, windows_of
from psfkit.restore.lensbridge.prior import Codebook
from psfkit.training import adaptation, loop, tuning
from psfkit.training.recipes import lensbridge as recipes


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 1)
    monkeypatch.setattr(tuning, "PICTURES_WANTED", {"train": 8, "validation": 2})
    monkeypatch.setattr(recipes, "CAMERAS_IN_BATCH", 2)
    torch.manual_seed(0)


@pytest.mark.parametrize("layer", [nn.Conv2d(5, 7, 3, 2, 1), nn.Linear(9, 7)])
def test_a_branch_makes_the_weight_w_plus_b_c_a_in_its_own_thread_only(layer):
    inputs, conditions, branch = torch.randn(2, 5, 9, 9), torch.randn(2, 6), Branch([(layer, 4)], 6)
    (update,), plain = branch.updates, layer(inputs)
    nn.init.normal_(update.up)
    changes = update.up @ branch(conditions)[4] @ update.down.weight.flatten(1)
    merged = [
        torch.func.functional_call(
            layer, {"weight": layer.weight + change.view_as(layer.weight)}, one
        )
        for one, change in zip(inputs, changes, strict=True)
    ]
    attach([(layer, 4)])
    with steered((branch, conditions)), ThreadPoolExecutor(1) as other:
        assert layer(inputs).allclose(torch.stack(merged), atol=1e-4)
        assert other.submit(layer, inputs).result().equal(plain)
    assert layer(inputs).equal(plain)


def test_tokens_become_their_nearest_codes_and_keep_their_gradient():
    book, tokens = Codebook(), F.normalize(torch.randn(3, 8, 8), dim=2).requires_grad_()
    codes, (prior, loss) = F.normalize(book.codes, dim=1), book(tokens)
    apart, nearest = torch.cdist(tokens, codes).min(2)
    assert prior.allclose(codes[nearest], atol=1e-6)
    assert loss.item() == pytest.approx(1.25 * apart.square().mean().item(), rel=1e-3)
    assert torch.autograd.grad(prior.sum(), tokens)[0].eq(1).all()


def test_an_even_veil_is_a_gain_on_the_mean_alone_and_completion_lays_it_on_again():
    clear = torch.rand(5, 3, 32, 32)
    veil = 0.25 * clear.mean((2, 3), keepdim=True)
    gain = spectrum.amplitude_gain(*map(spectrum.mean_amplitude, (0.8 * (clear + veil), clear)))
    assert np.allclose(gain, [1.25] + [1] * (spectrum.RINGS - 1), atol=1e-3)
    assert spectrum.low_change(clear, gain).allclose(veil, atol=1e-3)
    assert spectrum.low_change(clear + veil, 1 / gain).allclose(-veil, atol=1e-3)


def test_a_tile_reads_the_part_of_the_frame_where_it_lies():
    x = (torch.arange(32) + 0.5) / 32
    maps = torch.stack([800 * x.expand(32, -1), 600 * x[:, None].expand(-1, 32)])[[0, 1, 1]]
    windows = windows_of(torch.tensor([[0.4, -0.2]]), 100, (800, 600))  # (600, 200) px
    tile = spectrum.on_tiles(maps[None], windows, 100)[0]
    assert np.allclose(tile[:2, 0, 0], [550.5, 150.5]) and np.allclose(
        tile[:2, -1, -1], [649.5, 249.5]
    )


def test_dull_scenes_are_not_taken_for_glare(glaring):
    dull = [0.3 + 0 * one for one in glaring.scenes(4)]
    for one in dull:
        one.view(3, 8, 48, 12, 48)[:, :, :6, :, :6] = 0
    photos, clear = [Overview.of(Frame.of(one)) for one in dull], load_network(LensBridge).clear
    assert adaptation.target_gain(photos, clear)[:, 0].min() > 2
    assert adaptation.allowed_gain(photos, clear).eq(1).all()


def test_the_retrieved_prior_steers_the_shipped_backbone(soft, sharp, monkeypatch):
    def psnr():
        return psfkit.evaluate(psfkit.correct(soft, method="lensbridge"), sharp)["psnr"]

    own, predicted = psnr(), LensBridge.predicted
    monkeypatch.setattr(
        LensBridge, "predicted", lambda self, code, at: predicted(self, code.mT, at.flip(1))
    )
    assert own > psnr() + 0.3


@pytest.mark.slow
def test_an_adapter_takes_the_veil_off_and_leaves_the_backbone(
    glaring, scene, sharp, tmp_path, monkeypatch
):
    monkeypatch.setattr("psfkit.api.adaptation.REPORTS", 1)
    monkeypatch.setattr("psfkit.training.recipes.lensbridge.CAMERAS_IN_BATCH", 2)
    weights, hazy = tmp_path / "lens.safetensors", glaring.shoot(scene)
    assert psfkit.adapt(glaring.photos, weights, steps=105).glare == pytest.approx(0.2, abs=0.06)
    before, after = (psfkit.correct(hazy, method="lensbridge", weights=w) for w in (None, weights))
    assert glaring.psnr(after, sharp) > glaring.psnr(before, sharp) + 1
    shipped, adapted = (load_network(LensBridge, path).state_dict() for path in (None, weights))
    changed = {name.split(".")[0] for name in shipped if not shipped[name].equal(adapted[name])}
    assert changed == {"aberration", "attention", "critic"}
    with pytest.raises(psfkit.UsageError, match="no say"):
        psfkit.correct(hazy, method="lensbridge", weights=weights, deglare=True)


def test_an_adapter_that_diverges_leaves_its_last_good_weights(glaring, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "PICTURES_WANTED", {"train": 1, "validation": 1})
    monkeypatch.setattr(loop.Schedule, "rate_share", lambda _, step: np.inf if step else 1)
    with pytest.raises(psfkit.PsfkitError, match=r"step 2; .*lens_unfinished"):
        psfkit.adapt(glaring.photos, tmp_path / "lens.safetensors", steps=3)
    (kept,) = tmp_path.iterdir()
    assert all(weight.isfinite().all() for weight in load_network(LensBridge, kept).parameters())


def test_without_glare_only_pairs_change_anything(soft, sharp, tmp_path):
    assert psfkit.adapt(soft, tmp_path / "a.safetensors").steps == 0
    same = [
        psfkit.correct(soft, method="lensbridge", weights=w)
        for w in (None, tmp_path / "a.safetensors")
    ]
    assert np.array_equal(*same)
    for name, picture in (("soft", soft), ("sharp", sharp)):
        for number in "01":
            psfkit.write(tmp_path / name / f"{number}.png", picture)
    assert psfkit.adapt(soft, tmp_path / "b.safetensors", pairs=tmp_path, steps=2).steps == 2


@pytest.fixture
def tiny_turbo(tmp_path):
    """A folder like SD-Turbo's, of the same classes, with small random weights."""
    from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNet2DConditionModel
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    sizes = {"block_out_channels": (32, 32), "layers_per_block": 1}
    text = CLIPTextConfig(
        vocab_size=3,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    words = {"<|startoftext|>": 0, "<|endoftext|>": 1, "!": 2}
    parts = {
        "vae": AutoencoderKL(
            block_out_channels=(16,) * 4,
            norm_num_groups=4,
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
        ),
        "unet": UNet2DConditionModel(
            8,
            **sizes,
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
            cross_attention_dim=16,
            use_linear_projection=True,
        ),
        "scheduler": EulerDiscreteScheduler(
            beta_start=0.00085,
            beta_end=0.012,
            beta_schedule="scaled_linear",
            timestep_spacing="trailing",
        ),
        "text_encoder": CLIPTextModel(text),
        "tokenizer": CLIPTokenizer(words, [], pad_token="!", model_max_length=77),
    }
    for name, part in parts.items():
        part.save_pretrained(tmp_path / "turbo" / name)
    return tmp_path / "turbo"


@pytest.mark.slow
def test_a_diffusion_backbone_goes_through_both_stages(tiny_turbo, glaring, tmp_path):
    for number, photo in enumerate(glaring.photos[:2]):
        psfkit.write(tmp_path / "photos" / f"{number}.png", photo)
    run, weights = (tmp_path / "photos", tmp_path / "run"), tmp_path / "lens.safetensors"
    psfkit.train("lensbridge-prior", *run, backbone=tiny_turbo, steps=1)
    first = psfkit.train("lensbridge", *run, steps=1)
    psfkit.adapt(glaring.photos, weights, start=first, steps=2)
    with safe_open(weights, "pt") as file:
        names, document = set(file.keys()), json.loads(file.metadata()["psfkit"])
    assert not any(name.startswith("backbone") for name in names)
    assert document["config"]["backbone"] == {"name": str(tiny_turbo)}
    network = load_network(LensBridge, weights)
    assert network.glare.ranks == [16, 32]
    assert all(update.up.any() for update in (*network.glare.updates, *network.aberration.updates))
    photo = glaring.photos[0][:100, :150]
    result = psfkit.correct(photo, method="lensbridge", weights=weights)
    assert result.shape == photo.shape and (result != photo).any()


def test_a_folder_that_holds_no_backbone_is_named(soft, tmp_path):
    with pytest.raises(psfkit.PsfkitError, match="could not be loaded"):
        psfkit.adapt(soft, tmp_path / "lens.safetensors", backbone=tmp_path)
