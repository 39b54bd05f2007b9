"""The calibration methods, by name, and what all of them share."""

from collections.abc import Callable
from dataclasses import replace

from psfkit.measure.capture import Capture, Cutout
from psfkit.measure.chart.circleflow.regions import measure_circleflow
from psfkit.measure.chart.default import measure_default
from psfkit.measure.chart.detection import Detection, find_discs
from psfkit.measure.chart.layout import Cells, Grid, grid_for, longest_reach, nodes_of
from psfkit.measure.chart.measurement import Measurement
from psfkit.measure.chart.verdicts import check_field, unclipped
from psfkit.optics.radial import from_centre

DISCS_IN_CELL = 3  # of the profile; the field is smooth enough to be known between regions
Progress = Callable[[float], None]
METHODS: dict[str, Callable[[Capture, Detection, Cells, Progress], Measurement]] = {
    "default": measure_default,
    "circleflow": measure_circleflow,
}


def measure(
    capture: Capture, cutout: Cutout, method: str, grid: Grid | None, progress: Progress
) -> Measurement:
    """Return the kernels that one shot shows, or raise with what to shoot differently."""
    found = find_discs(capture)
    found = replace(found, discs=unclipped(capture, found.discs))
    grid = grid or grid_for(found.discs, cutout.frame_px, DISCS_IN_CELL)
    result = METHODS[method](capture, found, Cells(grid, cutout), progress)
    heights = from_centre(nodes_of(grid, cutout.frame_px), cutout.frame_px).norm(dim=1)
    known, reach = result.discs > 0, longest_reach(found.discs)
    heights = heights.to(known.device)[known]
    check_field(result.kernels[known], result.uncertainty[known], heights, reach)
    return result
