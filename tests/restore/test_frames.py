import pytest
import torch

from psfkit import PsfkitError
from psfkit.optics.frame import Frame
from psfkit.optics.memory import Remembering
from psfkit.restore import frames
from psfkit.restore.fast import restore_fast


@torch.inference_mode()
def restored(method, light, camera):
    field = camera.profile.settings[0].field
    restoration = frames.Restoration(method, field, torch.full((2,), 0.005), grey=False)
    return list(restoration.bands(Frame.of(light)))


def test_a_device_that_runs_out_of_memory_goes_on_with_smaller_tiles(scene, camera, monkeypatch):
    monkeypatch.setattr(frames, "SHORTEST_STEP_PX", 160)
    monkeypatch.setattr(frames, "QUICK_CHANGE", 1)
    sides = []

    def short_of_memory(evidence, border):
        # It runs out only below the first row of tiles, as when another program starts.
        if evidence.probes.centres[0, 1] > 0 and evidence.light.shape[-1] > 200:
            raise torch.OutOfMemoryError
        sides.append(evidence.light.shape[-1])
        return restore_fast(evidence, border)

    tops, bands = zip(*restored(short_of_memory, scene, camera), strict=True)
    assert sides[0] > 200 > sides[-1]
    assert list(tops) == [sum(band.shape[1] for band in bands[:n]) for n in range(len(bands))]
    plenty = torch.cat([band for _, band in restored(restore_fast, scene, camera)], 1)
    assert (torch.cat(bands, 1) - plenty).abs().mean() < 0.25 * (plenty - scene).abs().mean()


def test_a_device_with_no_memory_at_all_says_so(scene, camera):
    def hopeless(evidence, border):
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        restored(hopeless, scene, camera)


def test_a_remembered_field_answers_from_bounded_memory(camera, monkeypatch):
    field, points = camera.profile.settings[0].field, 300 * torch.rand(5, 4, 2)
    monkeypatch.setattr("psfkit.optics.memory.MOST_BYTES", 2.5 * field.kernels_at(points[0]).nbytes)
    remembering = Remembering(field)
    for some in points:
        assert torch.equal(remembering.kernels_at(some), field.kernels_at(some))
        assert remembering.kernels_at(some.clone()) is remembering.kernels_at(some)
        assert len(remembering.answers) <= 2


def test_a_method_that_gives_nan_gives_no_picture(scene, camera):
    def ruined(evidence, border):
        return evidence.code(border), evidence.code(border) * torch.nan

    with pytest.raises(PsfkitError, match="NaN"):
        restored(ruined, scene, camera)
