import csv
import re

import numpy as np
import pytest

import psfkit
from psfkit.api import study

HEADER = "participant,choice,category,sphere,cylinder,axis,left,right"


def simulated(intercept, screen, sigma, people=60, seed=0):
    """Return answers drawn from the paper's equation 10, as lines of CSV."""
    random, lines = np.random.default_rng(seed), [HEADER]
    for person, leaning in enumerate(sigma * random.standard_normal(people)):
        for _ in range(25):
            on_screen, (left, right) = random.random() < 0.33, random.permutation(["new", "old"])
            picked = (
                "new" if random.logistic() < intercept + screen * on_screen + leaning else "old"
            )
            eye = f"{random.uniform(-4, -1):.2f},{random.uniform(-2, 0):.2f},{random.integers(180)}"
            side, category = "left" if picked == left else "right", ("photo", "screen")[on_screen]
            lines.append(f"{person},{side},{category},{eye},{left},{right}")
    return lines


def analysed(tmp_path, lines, encoding="utf-8"):
    (tmp_path / "answers.csv").write_text("\n".join(lines), encoding)
    return study.analyse(tmp_path / "answers.csv")


def test_the_models_recover_simulated_preferences(tmp_path):
    (result,) = analysed(tmp_path, simulated(0.4, 0.7, 0.6))
    assert (result["preferred"], result["answers"], result["participants"]) == ("new", 1500, 60)
    for name, true in {"intercept": 0.4, "screen": 0.7, "sphere": 0}.items():
        assert abs(result["full"][name]["mean"] - true) < 2 * result["full"][name]["sd"] < 0.4
    assert result["full"]["sigma"]["mean"] == pytest.approx(0.6, abs=0.15)
    assert result["basic"]["intercept"]["significant"] and result["full"]["screen"]["significant"]


def test_no_preference_is_seldom_called_significant(tmp_path):
    results = [analysed(tmp_path, simulated(0, 0, 1, 15, seed))[0] for seed in range(20)]
    assert sum(one["basic"]["intercept"]["significant"] for one in results) <= 3


def test_unanimous_answers_are_counted(tmp_path):
    (result,) = analysed(tmp_path, simulated(50, 0, 0, 2))
    assert (result["share"], result["basic"]) == (1, None)


def test_a_spreadsheets_own_csv_gives_the_same_result(tmp_path):
    lines = simulated(0.4, 0, 0.3, 4)
    european = [line.replace(",", ";").replace(".", ",").title() + "\r" for line in lines]
    european[1] = european[1].replace("Photo", "\uff30hoto").replace("Screen", "\uff33creen")
    european[2] = re.sub(r"(,\d\d);", r"\1E+00;", european[2])
    assert analysed(tmp_path, [*european, ";;;"], "utf-8-sig") == analysed(tmp_path, lines)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "no header"),
        ([HEADER.replace("axis", "angle")], "column each for axis"),
        (
            [HEADER, "1,maybe,photo,-1,0,0,a,b"],
            "line 2: the choice must be left or right, not 'maybe'",
        ),
        ([HEADER, "1,left,photo,-1,0,0,a,b"], "10 answers"),
        ([HEADER, f"1,left,photo,{'9' * 400},0,0,a,b"], "line 2: the sphere must be from"),
        ([HEADER, '"', 200_000 * "a"], "line 3: field larger"),
    ],
)
def test_bad_answers_name_the_cause(tmp_path, lines, message):
    with pytest.raises(psfkit.PsfkitError, match=message):
        analysed(tmp_path, lines)


def test_drawn_trials_show_each_method_on_the_side_that_the_csv_says(tmp_path, sharp):
    psfkit.write(tmp_path / "text" / "=a.png", psfkit.Photo(sharp))
    options = {"methods": ("fast", "none"), "participants": 2, "pairs": 3}
    answers = study.draw([tmp_path / "text"], tmp_path / "trials", **options)
    rows = list(csv.DictReader(answers.read_text().splitlines()))
    assert len(rows) == 6 and {row["left"] for row in rows} == {"fast", "none"}
    for row in rows:
        codes = psfkit.read(answers.parent / row["picture"]).pixels.astype(float)
        left, right = (
            np.abs(np.diff(one, axis=1)).mean() for one in (codes[:, :512], codes[:, -512:])
        )
        assert (left > right) == (row["left"] == "fast") and row["category"] == "screen"
    with pytest.raises(psfkit.PsfkitError, match="not empty"):
        study.draw([tmp_path / "text"], tmp_path / "trials", **options)


def test_a_study_that_fails_halfway_leaves_nothing_in_the_way(tmp_path, sharp):
    psfkit.write(image := tmp_path / "a.png", sharp[:8, :8, 0])
    options = {"methods": ("fast", "none"), "pairs": 2, "progress": lambda _: image.unlink()}
    with pytest.raises(psfkit.PsfkitError, match=r"a\.png: no such file"):
        study.draw([image], tmp_path / "trials", **options)
    assert not list((tmp_path / "trials").iterdir())
