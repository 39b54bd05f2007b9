import pytest
import torch

from psfkit import PsfkitError
from psfkit.networks.weights import load_network
from psfkit.restore.piabc.network import PIABC
from psfkit.restore.refiner import Refiner
from psfkit.tensor_files import packed


@pytest.mark.parametrize(
    ("config", "scale", "cause"),
    [
        ({"widths": [4, 0, 4]}, 1, "a size of 0"),
        ({"widths": [4, 4, 10**7]}, 1, "a size of 10000000"),
        ({"widths": [4, 4, 4], "bounded": {}}, 1, "bounded = {}"),
        ({"widths": [4, 4, 4]}, 1e18, "out of range"),
        ({"widths": [4, 4, 4]}, 1j, "complex"),
    ],
)
def test_damaged_weights_are_refused_before_they_run(tmp_path, config, scale, cause):
    torch.manual_seed(0)
    tensors = {name: scale * t for name, t in Refiner((4, 4, 4)).state_dict().items()}
    document = {"kind": "refiner", "format_version": 1, "config": config}
    (tmp_path / "a").write_bytes(packed(document, tensors))
    with pytest.raises(PsfkitError, match=f"is damaged: .*{cause}"):
        load_network(Refiner, tmp_path / "a")


@pytest.mark.parametrize(
    ("config", "cause"),
    [({"step_px": 7}, "patches of 7 px"), ({"interpolator": {"guided": None}}, "guided = None")],
)
def test_a_piabc_of_no_known_form_is_refused(tmp_path, config, cause):
    (tmp_path / "a").write_bytes(
        packed({"kind": "piabc", "format_version": 1, "config": config}, {})
    )
    with pytest.raises(PsfkitError, match=f"is damaged: .*{cause}"):
        load_network(PIABC, tmp_path / "a")
