import struct
from dataclasses import replace

import numpy as np
import pytest
import rawpy
import tifffile
import torch

import psfkit
from psfkit.api.photos import lens_on, stated_noise
from psfkit.files import SRGB, developed, find_photos, plan
from psfkit.optics.blur import blur

BAYER = np.array([[1, 0], [2, 1]])
XTRANS = np.array(
    [
        ["RGB".find(c) for c in row]
        for row in ("GGRGGB", "GGBGGR", "BRGRBG", "GGBGGR", "GGRGGB", "RBGBRG")
    ]
)
BLACK, WHITE = 256, 16000
# A sensor whose filters overlap, in a light that it sees as greenish.
NEUTRAL = np.array([0.5, 1, 0.7])
MIXING = np.array([[0.7, 0.25, 0.05], [0.1, 0.75, 0.15], [0.03, 0.27, 0.7]])
FROM_XYZ = [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]


def fractions(values):
    return [part for one in np.ravel(values) for part in (round(one * 10000), 10000)]


@pytest.fixture
def shoot(write_dng, tmp_path, camera):
    def shoot(scene, mosaic=BAYER, lens=True, more=(), clip=1.0, shading=1.0):
        light = torch.tensordot(torch.tensor(MIXING).float(), scene, 1)
        light = (blur(light, camera.profile.settings[0].field) if lens else light).numpy()
        light = light * NEUTRAL[:, None, None] * shading
        if mosaic is not None:
            sites = np.tile(mosaic, light.shape[1:])[: light.shape[1], : light.shape[2]]
            light = np.take_along_axis(light, sites[None], 0)
        light += np.random.default_rng(0).normal(size=light.shape) * np.sqrt(4e-5 * light.clip(0))
        samples = (BLACK + light.clip(0, clip) * (WHITE - BLACK)).round().astype(np.uint16)
        colour = [
            (50721, "2i", 9, fractions(NEUTRAL[:, None] * MIXING @ FROM_XYZ)),
            (50728, "2I", 3, fractions(NEUTRAL)),
        ]
        return write_dng(
            tmp_path / "shot.dng",
            samples.transpose(1, 2, 0).squeeze(),
            mosaic,
            BLACK,
            WHITE,
            [*colour, *more],
        )

    return shoot


def by_libraw(path):
    with rawpy.imread(str(path)) as raw:
        light = raw.postprocess(
            use_camera_wb=True,
            no_auto_bright=True,
            gamma=(1, 1),
            output_bps=16,
            adjust_maximum_thr=0,
        )
    return SRGB.encode(light.transpose(2, 0, 1) / 65535, np.uint8)


def psnr(result, sharp):
    return psfkit.evaluate(result, sharp, ["psnr"])["psnr"]


def through_psfkit(path, *profile, suffix=".dng", **options):
    result = path.with_name("result" + suffix)
    psfkit.write(result, psfkit.correct(psfkit.read(path), *profile, **options), overwrite=True)
    return result


@pytest.mark.parametrize("mosaic", [BAYER, XTRANS, None], ids=["Bayer", "X-Trans", "linear"])
def test_a_raw_file_becomes_a_sharper_dng_or_tiff_of_the_same_colours(
    mosaic, shoot, scene, sharp, camera
):
    shot = shoot(scene, mosaic)
    plain = developed(psfkit.read(shot)).pixels if mosaic is XTRANS else by_libraw(shot)
    result = by_libraw(through_psfkit(shot, camera.profile))
    assert psnr(result, sharp) > psnr(plain, sharp) + 3
    assert np.abs(result.mean((0, 1)) - sharp.mean((0, 1))).max() < 1
    assert (
        psnr(psfkit.read(through_psfkit(shot, camera.profile, suffix=".tif")).pixels, result) > 45
    )


@pytest.mark.parametrize("shift", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_the_bayer_refiner_is_told_the_mosaic_and_beats_the_plain_one(
    shift, shoot, scene, sharp, camera
):
    photo = psfkit.read(shoot(scene, np.roll(BAYER, shift, (0, 1))))
    (x, y), sensing = photo.metadata.sensing.red_at, photo.metadata.sensing
    told = [
        replace(photo.metadata, sensing=replace(sensing, red_at=at))
        for at in ((x, y), (1 - x, y), None)
    ]
    right, *others = (
        psnr(
            psfkit.correct(replace(photo, metadata=one), camera.profile, window=(0, 0, 576, 128)),
            sharp[:128],
        )
        for one in told
    )
    assert right > max(others) + 0.05


def test_a_monochrome_sensor_stays_monochrome(write_dng, scene, camera, tmp_path):
    light = blur(scene[1:2], camera.profile.settings[0].field)[0].numpy()
    shot = write_dng(tmp_path / "shot.dng", (256 + light * 3839).round().astype(np.uint16))
    before, after = (
        developed(psfkit.read(one)).pixels for one in (shot, through_psfkit(shot, camera.profile))
    )
    truth = SRGB.encode(scene[1:2].numpy(), np.uint16)
    assert after.ndim == 2 and psnr(after, truth) > psnr(before, truth) + 3


def test_the_dng_keeps_colour_tags_orientation_and_names(shoot, scene):
    more = [
        (274, "H", 1, 6),
        (315, "s", 0, "An artist"),
        (50730, "2i", 1, (35, 100)),
        (37386, "2I", 1, (35, 1)),
    ]
    shot = shoot(scene, more=more)
    result = through_psfkit(shot, strength=0)
    with tifffile.TiffFile(shot) as first, tifffile.TiffFile(result) as second:
        for tag in (271, 272, 274, 315, 37386, 50721, 50728, 50730):
            assert second.pages[0].tags[tag].value == first.pages[0].tags[tag].value
    assert by_libraw(result).shape == (576, 384, 3)
    assert psfkit.read(through_psfkit(shot, strength=0, suffix=".jpg")).orientation == 6
    assert find_photos(shot.parent, "psfkit") == [shot]


@pytest.mark.parametrize("clip", [1.0, 0.9])
@pytest.mark.parametrize("level", [1.3, 8], ids=["green clips", "all clip"])
def test_clipped_highlights_stay_white(clip, level, shoot, scene, camera):
    scene[:, 40:120, 100:300] = level
    shot = shoot(scene, clip=clip)
    developed_here = psfkit.read(through_psfkit(shot, camera.profile, suffix=".jpg")).pixels
    result = through_psfkit(shot, camera.profile)
    for picture in (developed_here, by_libraw(result)):
        assert picture[50:110, 110:290].min() >= 253
    assert (tifffile.imread(result)[50:110, 110:290, 1] == 65535).mean() > 0.99


def test_a_phones_gain_maps_are_applied(shoot, scene, sharp):
    opcodes = struct.pack(">L", 4)
    for y, x in np.ndindex(2, 2):
        body = struct.pack(">10L4dL", y, x, 384, 576, 0, 1, 2, 2, 2, 2, 1, 1, 0, 0, 1)
        body += struct.pack(">4f", 1, 2, 1, 2)
        opcodes += struct.pack(">4L", 9, 0x01030000, 1, len(body)) + body
    shot = shoot(
        scene,
        lens=False,
        shading=1 / np.linspace(1, 2, 576),
        more=[(51009, 7, len(opcodes), opcodes)],
    )
    result = by_libraw(through_psfkit(shot, strength=0))
    assert np.abs(result[:, 400:].mean((0, 1)) - sharp[:, 400:].mean((0, 1))).max() < 1


def test_the_noise_that_a_file_states_is_that_of_the_root_code(shoot, scene):
    quiet, loud = (
        stated_noise(psfkit.read(shoot(scene, more=[(51041, "d", 2, (shot, 0))])))
        for shot in (1e-4, 16e-4)
    )
    assert np.allclose(loud / quiet, 4) and 0.005 < quiet[0] < 0.01


def test_noisy_shadows_keep_their_mean_light(shoot, scene, camera, write_dng):
    scene[:, :128] = 0.006
    shot = shoot(scene)
    samples = tifffile.imread(shot) + np.random.default_rng(1).normal(0, 40, scene.shape[1:])
    photo = psfkit.read(write_dng(shot, samples.round().astype(np.uint16), BAYER, BLACK, WHITE))
    before, after = (
        one.tone.decode(one.colour[16:96])
        for one in (photo, psfkit.correct(photo, camera.profile, trust_profile=True))
    )
    assert after.std((1, 2)).mean() < before.std((1, 2)).mean()
    assert np.allclose(after.mean((1, 2)), before.mean((1, 2)), rtol=0.01)


@pytest.mark.parametrize(
    ("window", "more", "corner"),
    [
        (np.s_[:, 64:320, 96:480], [], (96, 64)),
        (np.s_[:], [(50719, "I", 2, (200, 100)), (50720, "I", 2, (300, 200))], (200, 100)),
    ],
    ids=["crop mode", "stated crop"],
)
def test_part_of_the_sensor_gets_its_part_of_the_profile(
    window, more, corner, shoot, scene, camera
):
    profile, point = replace(camera.profile, colour="camera"), torch.tensor([[20.0, 30]])
    field, _ = lens_on(
        psfkit.read(shoot(scene[window], lens=False, more=more)), profile, None, None, None, None
    )
    whole, _ = lens_on(psfkit.read(shoot(scene, lens=False)), profile, None, None, None, None)
    assert field.kernels_at(point).allclose(
        whole.kernels_at(point + torch.tensor(corner)), atol=1e-3
    )


def test_a_profile_from_raw_files_says_so(shoot, scene):
    assert psfkit.estimate(shoot(scene)).colour == "camera"


def test_twins_and_dumps_each_get_a_result(shoot, scene, soft, tmp_path):
    samples = tifffile.imread(shoot(scene))
    psfkit.write(tmp_path / "shot.jpg", soft)
    done = psfkit.correct_files(tmp_path, method="fast")
    assert [one.target.name for one in done] == ["shot_psfkit.dng", "shot_psfkit.jpg"]
    as_jpeg = plan([tmp_path], f"{tmp_path}/out/", overwrite=False, format="jpg")
    assert [job.target.name for job in as_jpeg] == ["shot_2.jpg", "shot.jpg"]
    (tmp_path / "day").mkdir()
    samples.tofile(tmp_path / "day" / "dump.raw")
    (dump,) = psfkit.correct_files(tmp_path, raw=f"576x384,grbg,14,black={BLACK}", strength=0)
    assert psnr(by_libraw(dump.target)[..., 1], soft[..., 1]) > 22


def test_only_raw_becomes_dng_and_never_over_its_original(shoot, scene, soft, tmp_path):
    with pytest.raises(psfkit.PsfkitError, match="only a camera RAW"):
        psfkit.write(tmp_path / "a.dng", soft)
    with pytest.raises(psfkit.PsfkitError, match="original"):
        psfkit.write(shot := shoot(scene), psfkit.read(shot), overwrite=True)


@pytest.mark.parametrize("levels", [(0.87, 0.87), (0.3, 0.88)], ids=["wall", "gradient"])
def test_a_bright_area_that_does_not_clip_keeps_its_light(levels, shoot):
    shot = shoot(torch.linspace(*levels, 576).expand(3, 384, -1), lens=False)
    before, after = (
        by_libraw(one)[:, -60:].mean((0, 1)) for one in (shot, through_psfkit(shot, strength=0))
    )
    assert np.abs(after - before).max() < 0.5


def test_a_makers_warp_keeps_its_distortion_and_loses_its_lateral_colour(shoot, scene):
    def warp(*scales):
        body = struct.pack(
            ">L20d", 3, *(one for scale in scales for one in (scale, -0.02, 0, 0, 0, 0)), 0.5, 0.5
        )
        return struct.pack(">5L", 1, 1, 0x01030000, 0, len(body)) + body

    stated = warp(1.002, 1, 0.997)
    with tifffile.TiffFile(
        through_psfkit(shoot(scene, more=[(51022, 7, len(stated), stated)]))
    ) as file:
        assert file.pages[0].tags[51022].value == warp(1, 1, 1)
