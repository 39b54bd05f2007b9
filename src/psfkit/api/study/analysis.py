"""The paper's two mixed-effects logistic models of the answers (equations 8 to 10)."""

import csv
import math
import os
from itertools import zip_longest
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
from scipy.special import expit

from psfkit.errors import PsfkitError, naming, require_extra
from psfkit.optics.prescription import parse_in_range

EYE = ("sphere", "cylinder", "axis")
NEEDED = ("participant", "choice", "left", "right", "category", *EYE)
LEAST_ANSWERS = 10
PRIOR_SD = 2.0  # of each fixed effect, in log odds
CREDIBLE_SDS = 1.96


def _answers(path: Path) -> list[dict[str, Any]]:
    """Return the rows that have a choice, with the method that was `picked`."""
    lines = normalize("NFKC", path.read_text("utf-8-sig", errors="replace")).lower().splitlines()
    headers = (n for n, line in enumerate(lines) if "participant" in line and "choice" in line)
    if (first := next(headers, None)) is None:
        raise PsfkitError(f"has no header with {', '.join(NEEDED)}; save it as UTF-8 CSV")
    delimiter = max(",;\t", key=lines[first].count)
    table = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    try:
        header = [name.strip() for name in next(table)]
        if missing := [name for name in NEEDED if header.count(name) != 1]:
            raise PsfkitError(f"needs one column each for {', '.join(missing)}")
        rows = (dict(zip_longest(header, map(str.strip, cells), fillvalue="")) for cells in table)
        return [_answer(row) for row in rows if row["choice"] not in ("", "choice")]
    except (PsfkitError, csv.Error) as error:
        raise PsfkitError(f"line {first + table.line_num}: {error}") from None


def _answer(row: dict[str, str]) -> dict[str, Any]:
    if empty := [name for name in NEEDED if not row[name]]:
        raise PsfkitError(f"{empty[0]} is empty")
    sides = {word: row[side] for side in ("left", "right") for word in (side, side[0])}
    picked = sides.get(row["choice"], row["choice"])
    if picked not in sides.values():
        raise PsfkitError(f"the choice must be left or right, not {picked!r}")
    if row["category"] not in ("photo", "screen"):
        raise PsfkitError(f"the category must be photo or screen, not {row['category']!r}")
    return row | {"picked": picked} | {name: parse_in_range(row[name], name) for name in EYE}


def _fitted(
    picked: np.ndarray, effects: dict[str, np.ndarray], people: np.ndarray
) -> dict[str, Any]:
    """Return each effect's posterior, and that of the spread between participants."""
    from statsmodels.genmod.bayes_mixed_glm import BinomialBayesMixedGLM

    each = (people[:, None] == np.unique(people)).astype(float)
    fixed = np.column_stack(list(effects.values()))
    model = BinomialBayesMixedGLM(picked, fixed, each, np.zeros(each.shape[1], int), fe_p=PRIOR_SD)
    unknowns = len(effects) + 1 + each.shape[1]
    fit = model.fit_vb(np.zeros(unknowns), np.full(unknowns, 0.5), minim_opts={"gtol": 1e-4})
    sigma, design = math.exp(fit.vcp_mean[0]), np.hstack([fixed, each])
    # The variational fit takes all effects to be independent, and so is far too sure of them. The
    # curvature at its means keeps their correlations.
    chance = expit(design @ np.concatenate([fit.fe_mean, fit.vc_mean]))
    priors = np.repeat([PRIOR_SD, sigma], [fixed.shape[1], each.shape[1]])
    curvature = design.T * (chance * (1 - chance)) @ design + np.diag(priors**-2)
    spreads = np.sqrt(np.linalg.inv(curvature).diagonal())
    result = {
        name: {
            "mean": float(mean),
            "sd": float(sd),
            "significant": bool(abs(mean) > CREDIBLE_SDS * sd),
        }
        for name, mean, sd in zip(effects, fit.fe_mean, spreads, strict=False)
    }
    return result | {"sigma": {"mean": sigma, "sd": sigma * float(fit.vcp_sd[0])}}


def analyse(answers: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """Return, for each pair of methods with enough answers, the counts and both models.

    The models give the log odds that the `preferred` method is picked over the `other`. They are
    None if it always was.
    """
    require_extra("the analysis", "study", "statsmodels")
    with naming(answers):
        by_pair: dict[frozenset[str], list[dict[str, Any]]] = {}
        for row in _answers(Path(answers)):
            by_pair.setdefault(frozenset((row["left"], row["right"])), []).append(row)
        enough = {
            pair: rows
            for pair, rows in by_pair.items()
            if len(rows) >= LEAST_ANSWERS and len(pair) == 2
        }
        if not enough:
            raise PsfkitError(
                f"no pair of methods has {LEAST_ANSWERS} answers in the choice column"
            )
    results = []
    for pair in sorted(enough, key=sorted):
        column = {
            name: np.array([row[name] for row in enough[pair]]) for name in ("picked", *NEEDED)
        }
        other, preferred = sorted(sorted(pair), key=lambda name: (column["picked"] == name).sum())
        picked, people = (column["picked"] == preferred).astype(float), column["participant"]
        intercept = {"intercept": np.ones(len(picked))}
        effects = {
            "screen": (column["category"] == "screen").astype(float),
            "sphere": column["sphere"] - column["sphere"].mean(),
            "cylinder": column["cylinder"] - column["cylinder"].mean(),
            "axis": np.sin(np.radians(column["axis"])),
        }
        varied = {name: values for name, values in effects.items() if np.ptp(values) > 1e-9}
        results.append(
            {
                "preferred": preferred,
                "other": other,
                "answers": len(picked),
                "participants": len(set(people)),
                "share": float(picked.mean()),
                "basic": None if picked.all() else _fitted(picked, intercept, people),
                "full": None if picked.all() else _fitted(picked, intercept | varied, people),
            }
        )
    return results
