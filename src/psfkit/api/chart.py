"""`chart`: the grid of discs that `calibrate` measures."""

import io
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from psfkit import files
from psfkit.atomic import write_bytes
from psfkit.errors import UsageError

PAPERS_MM = {
    **{"a0": (1189, 841), "a1": (841, 594), "a2": (594, 420), "a3": (420, 297), "a4": (297, 210)},
    **{"letter": (279.4, 215.9), "legal": (355.6, 215.9), "tabloid": (431.8, 279.4)},
}
PAPER_SIDES_MM, SCREEN_SIDES_PX, DISCS_ACROSS = (50, 5000), (200, 16_384), (8, 300)
DISCS_ON_PAPER, DISCS_ON_SCREEN = 60, 24  # a screen fills only part of the frame
RADIUS = 0.28  # in pitches
TURN_DEG = 4  # so that the discs fall on all phases of a sensor's mosaic and a screen's pixels
MARGIN_MM = 5  # that a printer leaves blank
LEAST_PITCH_PX = 16
LEAST_ROWS = 4
PNG_DPI, MOST_PNG_SIDE_PX = 600, 12_000
GUIDE = """\
Print at the best quality on matte paper, the larger the better, and mount the sheet flat.
The edge of the ink must be sharp within one of the camera's pixels. For 24 MP that takes A2 or \
larger; with a smaller sheet, step back and cover the frame in several shots.
On a screen, show the picture full screen, pixel for pixel. Stand so far back that one of the \
camera's pixels covers two or more of the screen's, and cover the frame in several shots.
Light the chart evenly, without reflections.
Square the camera to the chart, at the distance that you usually shoot from, and let the discs \
run past every side of the frame. They should be 20 to 100 px across, and 20 or more should \
fit along the frame.
Use a tripod and a timer, and switch stabilisation off.
Focus on the centre, then leave the focus, zoom and aperture alone between shots.
Shoot RAW at base ISO. For a JPEG, switch sharpening and lens corrections off if you can.
Expose so that the paper is light grey. It must not be clipped.
Repeat for each focal length and aperture, then run: psfkit calibrate SHOT... -o lens.psf"""


@dataclass(frozen=True)
class _Sheet:
    """A chart's size and margin in its `unit`, mm or px."""

    width: float
    height: float
    margin: float
    unit: str
    across: int

    @property
    def pitch(self) -> float:
        return (max(self.width, self.height) - 2 * self.margin) / self.across

    def centres(self) -> list[tuple[float, float]]:
        """Return the centres of the discs that lie whole within the margins."""
        steps = np.arange(-self.across, self.across + 1)
        points = (
            (steps + 1j * steps[:, None]).ravel() * self.pitch * np.exp(1j * math.radians(TURN_DEG))
        )
        room = self.margin + (RADIUS + 0.1) * self.pitch
        whole = (abs(points.real) < self.width / 2 - room) & (
            abs(points.imag) < self.height / 2 - room
        )
        return [(p.real + self.width / 2, p.imag + self.height / 2) for p in points[whole]]


def chart(
    path: str | os.PathLike[str],
    *,
    paper: str | None = None,
    screen: tuple[int, int] | None = None,
    discs: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write a chart as PDF, SVG or PNG, for a `paper` (A4, or "WIDTHxHEIGHT" in mm) or a `screen`
    (width and height in pixels), with so many `discs` along its longer side."""
    path, sheet = Path(path), _sheet(paper, screen, discs)
    match path.suffix.lower():
        case ".pdf":
            write_bytes(path, _pdf(sheet), overwrite=overwrite)
        case ".svg":
            write_bytes(path, _svg(sheet), overwrite=overwrite)
        case ".png":
            files.write(path, _picture(sheet), overwrite=overwrite)
        case _:
            raise UsageError(f"{path}: a chart's name must end in .pdf, .svg or .png")


def _sheet(paper: str | None, screen: tuple[int, int] | None, across: int | None) -> _Sheet:
    if across is not None and not DISCS_ACROSS[0] <= across <= DISCS_ACROSS[1]:
        raise UsageError("a chart has {} to {} discs along its longer side".format(*DISCS_ACROSS))
    if screen:
        if paper:
            raise UsageError("a chart is for a paper or for a screen, not both")
        sheet, limits = _Sheet(*screen, 0, "px", across or DISCS_ON_SCREEN), SCREEN_SIDES_PX
    else:
        sheet = _Sheet(*_paper_mm(paper or "a4"), MARGIN_MM, "mm", across or DISCS_ON_PAPER)
        limits = PAPER_SIDES_MM
    if (
        not limits[0]
        <= min(sheet.width, sheet.height)
        <= max(sheet.width, sheet.height)
        <= limits[1]
    ):
        raise UsageError(f"a chart's sides must be {limits[0]} to {limits[1]} {sheet.unit}")
    if screen and sheet.pitch < LEAST_PITCH_PX:
        raise UsageError(f"this screen has room for {max(screen) // LEAST_PITCH_PX} discs at most")
    if min(sheet.width, sheet.height) - 2 * sheet.margin < LEAST_ROWS * sheet.pitch:
        raise UsageError(f"the chart is too narrow for {LEAST_ROWS} rows: give more --discs")
    return sheet


def _paper_mm(name: str) -> tuple[float, float]:
    name = "".join(name.lower().replace(",", ".").split())
    if size := re.fullmatch(
        r"(\d+(?:\.\d+)?)[x\N{MULTIPLICATION SIGN}*](\d+(?:\.\d+)?)(mm)?", name
    ):
        return float(size[1]), float(size[2])
    if name not in PAPERS_MM:
        raise UsageError(f"the paper is one of {', '.join(PAPERS_MM)}, or WIDTHxHEIGHT in mm")
    return PAPERS_MM[name]


def _svg(sheet: _Sheet) -> bytes:
    width, height, radius = sheet.width, sheet.height, RADIUS * sheet.pitch
    discs = "\n".join(
        f'<circle cx="{x:.4f}" cy="{y:.4f}" r="{radius:.4f}"/>' for x, y in sheet.centres()
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}{sheet.unit}" '
        f'height="{height}{sheet.unit}" viewBox="0 0 {width} {height}">\n<desc>{GUIDE}</desc>\n'
        f'<rect width="100%" height="100%" fill="white"/>\n{discs}\n</svg>\n'
    ).encode()


def _pdf(sheet: _Sheet) -> bytes:
    """Return the chart, and the guide on a second page."""
    from reportlab.lib.styles import ParagraphStyle
    from reportlab.pdfgen.canvas import Canvas
    from reportlab.platypus import Frame, Paragraph

    points = 72 / 25.4 if sheet.unit == "mm" else 1
    file, size = io.BytesIO(), (sheet.width * points, sheet.height * points)
    canvas = Canvas(file, size, invariant=True)
    canvas.setTitle("psfkit chart")
    canvas.setFillGray(0)  # black ink alone, which has the sharpest edge
    for x, y in sheet.centres():
        canvas.circle(x * points, size[1] - y * points, RADIUS * sheet.pitch * points, 0, 1)
    canvas.showPage()
    em = min(size) / 45
    body = ParagraphStyle(
        "",
        fontSize=em,
        bulletFontSize=em,
        leading=1.3 * em,
        leftIndent=2.2 * em,
        spaceBefore=0.7 * em,
    )
    title = ParagraphStyle("", fontName="Helvetica-Bold", fontSize=1.6 * em, leading=2 * em)
    steps = [Paragraph(line, body, f"{n}.") for n, line in enumerate(GUIDE.splitlines(), 1)]
    page = Frame(3 * em, 3 * em, size[0] - 6 * em, size[1] - 6 * em)
    page.addFromList([Paragraph("How to shoot the chart", title), *steps], canvas)
    canvas.save()
    return file.getvalue()


def _picture(sheet: _Sheet) -> files.Photo:
    """Return the chart in pixels whose light, not their code, is what the discs leave of them."""
    longer = max(sheet.width, sheet.height)
    scale = min(PNG_DPI / 25.4, MOST_PNG_SIDE_PX / longer) if sheet.unit == "mm" else 1
    pixels = np.full((round(sheet.height * scale), round(sheet.width * scale)), 255, np.uint8)
    radius = RADIUS * sheet.pitch * scale
    for x, y in np.array(sheet.centres()).reshape(-1, 2) * scale:
        rows, columns = (slice(int(at - radius - 1), int(at + radius + 2)) for at in (y, x))
        down, across = np.ogrid[rows, columns]
        light = np.clip(np.hypot(across + 0.5 - x, down + 0.5 - y) - radius + 0.5, 0, 1)
        pixels[rows, columns] = files.SRGB.encode(light[None], np.uint8)[..., 0]
    dpi = (25.4 * scale,) * 2 if sheet.unit == "mm" else None
    return files.Photo(pixels, metadata=files.Metadata(dpi=dpi))
