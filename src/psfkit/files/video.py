"""Changing a video frame by frame, with its timing and its sound kept."""

import errno
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from psfkit.atomic import atomic_file
from psfkit.errors import PsfkitError, UsageError, naming, require_extra

# For each suffix of a result: its container and its encoder.
CONTAINERS = {
    ".mp4": ("mp4", "libx264"),
    ".mov": ("mov", "libx264"),
    ".mkv": ("matroska", "libx264"),
    ".webm": ("webm", "libvpx-vp9"),
}
VIDEO_SUFFIXES = frozenset({*CONTAINERS, ".m4v", ".avi", ".mts", ".m2ts", ".mpg", ".wmv"})
# Nearly lossless, since the fine ripples are the point.
QUALITY = {
    "libx264": {"crf": "12", "preset": "veryfast"},
    "libvpx-vp9": {"crf": "12", "b": "0", "cpu-used": "5"},
}
HDR_CURVES = (16, 18)  # PQ and HLG, by ITU-T H.273
MISSING_S = 0.2  # how much shorter than its header says a whole video may be
NO_ROOM_FOR_SOUND = "its sound or its timing does not fit this kind of file; write a .mkv"
BT709, LIMITED_RANGE = 1, 1


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def rewrite_video(
    source: Path,
    target: Path,
    change: Callable[[np.ndarray], np.ndarray],
    *,
    overwrite: bool = False,
    progress: Callable[[float], None] = lambda _: None,
) -> None:
    """Write `source` with each frame, upright and as 8-bit RGB (H, W, 3), put through `change`."""
    if target.suffix.lower() not in CONTAINERS:
        raise UsageError(f"{target}: a video's name must end in {' or '.join(CONTAINERS)}")
    require_extra("video", "video", "av")
    import av

    container, encoder = CONTAINERS[target.suffix.lower()]
    with naming(source), source.open("rb") as file:
        if target.exists() and target.samefile(source):
            raise PsfkitError("is the input, which is never replaced; choose another output")
        try:
            # A playlist must not make FFmpeg open anything else.
            with (
                av.open(file, options={"protocol_whitelist": "none"}) as reader,
                atomic_file(target, overwrite=overwrite) as result,
                av.open(result, "w", container) as writer,
            ):
                _rewrite(reader, writer, encoder, change, progress)
        except av.FFmpegError as error:
            raise PsfkitError(f"is damaged, cut short or no video ({error.strerror})") from error


def _rewrite(
    reader: Any,
    writer: Any,
    encoder: str,
    change: Callable[[np.ndarray], np.ndarray],
    progress: Callable[[float], None],
) -> None:
    import av

    if not reader.streams.video:
        raise PsfkitError("has no pictures")
    picture = reader.streams.best("video")
    picture.codec_context.thread_type = "AUTO"
    rate = picture.guessed_rate or 30
    out = writer.add_stream(encoder, rate, QUALITY[encoder])
    context = out.codec_context
    out.time_base = context.time_base = picture.time_base
    try:
        sounds = {one.index: writer.add_stream_from_template(one) for one in reader.streams.audio}
    except ValueError as error:
        raise PsfkitError(NO_ROOM_FOR_SOUND) from error
    waiting, last, end = [], None, 0.0
    start, length = ((time or 0) / av.time_base for time in (reader.start_time, reader.duration))
    for packet in reader.demux():
        if packet.is_corrupt:
            raise PsfkitError("is damaged or cut short")
        if packet.pts is not None:
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base) - start)
        if packet.stream.index in sounds and packet.dts is not None:
            packet.stream = sounds[packet.stream.index]
            waiting.append(packet)
        elif packet.stream is picture:
            for frame in packet.decode():
                pixels = change(_upright(frame, picture.sample_aspect_ratio))
                if last is None:  # nothing may be written until the encoder knows the size
                    _configure(context, pixels.shape[0], pixels.shape[1], frame.color_primaries)
                new = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                    context.width,
                    context.height,
                    context.pix_fmt,
                    dst_colorspace="ITU709",
                    dst_color_range="MPEG",
                )
                # AVI keeps no times of its own: its frames follow each other evenly.
                time = None if reader.format.name == "avi" else frame.pts
                if time is None or (last is not None and time <= last):
                    time = 0 if last is None else last + max(round(1 / rate / picture.time_base), 1)
                new.pts, new.time_base, last = time, picture.time_base, time
                waiting += out.encode(new)
                progress(min(end / (length or np.inf), 1))
        if last is not None:
            _write(writer, waiting)
    if last is None or end < length - start - MISSING_S - 2 / rate:
        raise PsfkitError(f"is cut short: {end:.1f} of its {length:.1f} seconds can be read")
    _write(writer, out.encode())


def _write(writer: Any, packets: list) -> None:
    import av

    try:
        writer.mux(packets)
    except av.FFmpegError as error:
        if error.errno != errno.EINVAL:
            raise
        raise PsfkitError(NO_ROOM_FOR_SOUND) from error
    packets.clear()


def _configure(context: Any, height: int, width: int, primaries: int) -> None:
    context.width, context.height = width, height
    context.pix_fmt = "yuv444p" if width % 2 or height % 2 else "yuv420p"
    context.colorspace, context.color_trc, context.color_primaries = BT709, BT709, primaries
    context.color_range = LIMITED_RANGE


def _upright(frame: Any, aspect: Fraction | None) -> np.ndarray:
    """Return a frame as a player shows it: turned or mirrored, and with square pixels."""
    if frame.color_trc in HDR_CURVES:
        raise PsfkitError("is HDR, whose light depends on the screen; convert it to SDR first")
    pixels = frame.to_ndarray(format="rgb24", width=round(frame.width * (aspect or 1)))
    if not (matrix := frame.side_data.get("DISPLAYMATRIX")):
        return pixels
    (xx, xy, _), (yx, yy, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()
    if abs(xy) > abs(xx):
        pixels, xx, yy = pixels.swapaxes(0, 1), yx, xy
    return pixels[:: -1 if yy < 0 else 1, :: -1 if xx < 0 else 1]
