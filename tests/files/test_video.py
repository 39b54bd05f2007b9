from fractions import Fraction

import av
import numpy as np
import pytest

from psfkit import PsfkitError
from psfkit.files import rewrite_video

TIMES_MS = [0, 40, 80, 200, 240, 500, 520, 560]
PICTURE = np.kron(
    np.uint8([[[200, 40, 40], [40, 200, 40], [40, 40, 200]], [[30] * 3, [128] * 3, [230] * 3]]),
    np.ones((32, 32, 1), np.uint8),
)


def write(path, turn=0, mirror=False, curve=None, sound=True, times=TIMES_MS):
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, {"crf": "5"})
        stream.codec_context.height, stream.codec_context.width = PICTURE.shape[:2]
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        stream.set_display_rotation(turn, hflip=mirror)
        if curve:
            stream.codec_context.color_trc = curve
        if sound:
            audio = file.add_stream("aac", 8000, layout="mono")
            tone = av.AudioFrame.from_ndarray(
                np.sin(np.arange(4096, dtype="f")[None]), "fltp", "mono"
            )
            tone.sample_rate, tone.pts = 8000, 0
            file.mux(audio.encode(tone) + audio.encode())
        for time in times:
            frame = av.VideoFrame.from_ndarray(PICTURE, "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def halved(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def frames(path):
    with av.open(path) as file:
        return [(f.time, f.rotation, f.to_ndarray(format="rgb24")) for f in file.decode(video=0)]


def sound(path):
    with av.open(path) as file:
        return [bytes(packet) for packet in file.demux(audio=0) if packet.size]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_timing_colours_and_sound_are_kept(tmp_path, suffix):
    source, target = write(tmp_path / "a.mp4"), tmp_path / f"b{suffix}"
    rewrite_video(source, target, lambda frame: 255 - frame)
    times, _, pictures = zip(*frames(target), strict=True)
    assert 1000 * np.diff(times) == pytest.approx(np.diff(TIMES_MS), abs=1)
    assert np.abs(pictures[-1].astype(int) - (255 - PICTURE))[16::32, 16::32].max() <= 5
    assert sound(target) == sound(source)


@pytest.mark.parametrize(("turn", "mirror"), [(90, False), (-90, False), (180, False), (0, True)])
def test_a_rotated_video_is_made_upright(tmp_path, turn, mirror):
    wanted = np.rot90(PICTURE, turn // 90)[:, :: -1 if mirror else 1]
    rewrite_video(write(tmp_path / "a.mov", turn, mirror), tmp_path / "b.mp4", lambda frame: frame)
    _, rotation, picture = frames(tmp_path / "b.mp4")[0]
    assert rotation == 0
    assert np.abs(picture.astype(int) - wanted)[16::32, 16::32].max() <= 5


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: write(path, curve=16), "HDR"),
        (lambda path: path.write_bytes(b""), "no video"),
        (lambda path: path.write_text("file:other.mp4"), "no video"),
        (lambda path: path.write_bytes(write(path).read_bytes()[:1500]), "cut short"),
        (lambda path: halved(write(path, sound=False, times=range(0, 30_000, 40))), "cut short"),
        (lambda path: None, "a.mkv"),
    ],
)
def test_what_cannot_be_rewritten_leaves_no_file(tmp_path, spoil, message):
    spoil(tmp_path / "a.mkv")
    with pytest.raises(PsfkitError, match=message):
        rewrite_video(tmp_path / "a.mkv", tmp_path / "b.mkv", lambda frame: frame)
    assert {path.name for path in tmp_path.iterdir()} <= {"a.mkv"}


def test_a_trimmed_mp4_and_an_avi_keep_their_frames(tmp_path):
    trimmed = write(tmp_path / "a.mp4", sound=False, times=range(-400, 600, 40))
    with av.open(tmp_path / "a.avi", "w") as file:
        stream = file.add_stream("libx264", 25, width=96, height=64)
        for n in range(12):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(PICTURE, n, 1), "rgb24")))
        file.mux(stream.encode())
    for source in (trimmed, tmp_path / "a.avi"):
        rewrite_video(source, tmp_path / "b.mkv", lambda frame: frame, overwrite=True)
        times = [time for time, _, _ in frames(tmp_path / "b.mkv")]
        assert np.diff(times) == pytest.approx([0.04] * (len(frames(source)) - 1))


def test_sound_that_the_output_cannot_hold_is_named(tmp_path):
    with pytest.raises(PsfkitError, match="its sound"):
        rewrite_video(write(tmp_path / "a.mp4"), tmp_path / "b.webm", lambda frame: frame)
