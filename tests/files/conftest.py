import json
import shutil
import struct
import subprocess

import numpy as np
import pytest


@pytest.fixture
def noise():
    """Make random pixels that span their type's range."""

    def make(channels=3, dtype=np.uint8, size=(9, 13)):
        values = np.random.default_rng(0).random(size if channels == 1 else (*size, channels))
        white = 1 if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max
        return (values * white).astype(dtype)

    return make


@pytest.fixture(scope="session")
def exiftool():
    """Run exiftool, and return the tags of each file if it was only reading."""
    if not shutil.which("exiftool"):
        pytest.skip("exiftool is not installed")

    def run(*arguments):
        reading = not any("=" in str(argument) for argument in arguments)
        command = ["exiftool", "-q", "-n", *["-j"] * reading, *map(str, arguments)]
        output = subprocess.run(command, capture_output=True, check=True).stdout
        return json.loads(output) if output else None

    return run


@pytest.fixture
def icc_profile():
    """Make a profile from one curve (grey) or three: a gamma, a table or a tag's bytes."""

    def fixed(*values):
        return struct.pack(f">{len(values)}l", *(round(value * 65536) for value in values))

    def curve(shape):
        if isinstance(shape, bytes):
            return shape
        if isinstance(shape, float):
            return b"para" + bytes(8) + fixed(shape)
        table = np.rint(shape * 65535).astype(">u2")
        return b"curv" + struct.pack(">LL", 0, len(table)) + table.tobytes()

    def make(*curves, extra=None):
        white = fixed(0.9642, 1, 0.8249)
        tags = {b"wtpt": b"XYZ " + bytes(4) + white, **(extra or {})}
        if len(curves) == 1:
            tags[b"kTRC"] = curve(curves[0])
        adobe = [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7445)]
        for name, primary, shape in zip((b"r", b"g", b"b"), adobe, curves, strict=False):
            if len(curves) == 3:
                tags[name + b"XYZ"] = b"XYZ " + bytes(4) + fixed(*primary)
                tags[name + b"TRC"] = curve(shape)
        table, body = struct.pack(">L", len(tags)), b""
        for name, data in tags.items():
            table += struct.pack(">4sLL", name, 132 + 12 * len(tags) + len(body), len(data))
            body += data + bytes(-len(data) % 4)
        space = b"GRAY" if len(curves) == 1 else b"RGB "
        header = struct.pack(">L4xL", 128 + len(table + body), 0x02100000) + b"mntr" + space
        header += b"XYZ " + bytes(12) + b"acsp" + bytes(28) + white
        return header.ljust(128, b"\0") + table + body

    return make
