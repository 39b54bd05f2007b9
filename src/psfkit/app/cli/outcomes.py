"""Saying how a batch goes."""

import json
import time
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING

from psfkit.app.cli.console import say

if TYPE_CHECKING:
    from psfkit.app.batch import Outcome


class Tally:
    """Says each outcome as it comes, and sums them up."""

    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
        self.started = time.monotonic()

    def __call__(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        for note in outcome.notes:
            say(f"{outcome.source}: {note}")
        if outcome.status != "skipped":
            say(outcome.message or f"{outcome.source} -> {outcome.target}")

    def summed_up(self, as_json: bool = False) -> int:
        """Print the summary, and return the exit status."""
        counts, seconds = (
            Counter(one.status for one in self.outcomes),
            time.monotonic() - self.started,
        )
        if as_json:
            summary = {status: counts[status] for status in ("done", "skipped", "failed")}
            photos = [asdict(one) for one in self.outcomes]
            print(
                json.dumps(
                    summary | {"seconds": round(seconds, 2), "photos": photos},
                    indent=2,
                    default=str,
                )
            )
        if len(self.outcomes) > 1 or counts["skipped"]:
            before = f", {counts['skipped']} done before" * bool(counts["skipped"])
            say(f"{counts['done']} done, {counts['failed']} failed{before}, in {seconds:.0f} s")
        return int(counts["failed"] > 0)
