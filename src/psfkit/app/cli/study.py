"""`psfkit study`: draw and analyse."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from psfkit.app.cli.console import plain, progress_bar, say
from psfkit.app.cli.options import Json

app = Typer(
    rich_markup_mode=None,
    no_args_is_help=True,
    help="Compare precompensation methods by people's choices.",
)


@app.command()
def draw(
    images: Annotated[
        list[Path], Argument(metavar="IMAGE|DIR...", readable=False, show_default=False)
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A new folder.")],
    methods: Annotated[
        str, Option(help="Two or more; none is the untreated picture.")
    ] = "default,guzel",
    participants: Annotated[int, Option(min=1)] = 1,
    pairs: Annotated[int, Option(min=1, help="For each participant.")] = 25,
    seed: int = 123,
) -> None:
    """Draw randomised pairs of retinal images, and a CSV for the answers."""
    from psfkit.api import study

    with progress_bar("trials") as progress:
        names = methods.lower().replace(",", " ").split()
        answers = study.draw(
            images,
            output,
            methods=names,
            participants=participants,
            pairs=pairs,
            seed=seed,
            progress=progress,
        )
    say(f"write left or right in the choice column of {answers}; participants should not see it")


@app.command()
def analyse(
    answers: Annotated[Path, Argument(metavar="ANSWERS.csv", readable=False)], as_json: Json = False
) -> None:
    """Fit the two mixed-effects logistic models to the answers."""
    from psfkit.api import study

    results = study.analyse(answers)
    if as_json:
        print(json.dumps(results, indent=2))
        return
    for result in results:
        line = "{preferred} over {other}: {share:.1%} of {answers} answers by {participants} people"
        print(plain(line.format(**result)))
        for model in ("basic", "full") if result["basic"] else ():
            print(f"  {model + ' model':14}  mean     sd")
            for name, term in result[model].items():
                mark = "  significant" * term.get("significant", False)
                print(f"    {name:11}{term['mean']:7.2f}{term['sd']:7.2f}{mark}")
