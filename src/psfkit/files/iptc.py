"""IPTC records, which JPEG and PNG hold as a Photoshop image resource and TIFF holds bare."""

import struct

_SIGNATURE = b"8BIM"
_IPTC_ID = b"\x04\x04"


def records(resources: bytes) -> bytes:
    """Return the IPTC records among Photoshop resources."""
    start = 0
    while resources.startswith(_SIGNATURE, start) and start + 12 <= len(resources):
        # The name, with its length byte, and the data are each padded to an even size.
        data = start + 10 + (resources[start + 6] + 2) // 2 * 2
        size = int.from_bytes(resources[data - 4 : data])
        if resources.startswith(_IPTC_ID, start + 4):
            return resources[data : data + size]
        start = data + size + size % 2
    return b""


def merged(resources: bytes, iptc: bytes) -> bytes:
    """Return resources that hold the records, unless they hold some already."""
    if not iptc or records(resources):
        return resources
    header = _SIGNATURE + _IPTC_ID + struct.pack(">HL", 0, len(iptc))
    return header + iptc + bytes(len(iptc) % 2) + resources
