"""The mark that tells psfkit's results from originals: XMP properties in its own namespace."""

import re

# The kinds of result. Each is also what ends such a result's name.
CORRECTED, SIMULATED, PRECOMPENSATED = "psfkit", "simulated", "precompensated"
WRITTEN = "written"  # any other picture, which folder runs treat as an original

_NAMESPACE = b"urn:psfkit:xmp:1/"
_RDF = b"xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'"
_MARK = b"<rdf:Description rdf:about='' xmlns:psfkit='%s' psfkit:%s='%s'/>"
_RESULT, _ORIGIN = b"Result", b"Origin"
_PROPERTY = rb"(psfkit:%s\s*(?:=\s*['\"]|>))(\w+)"  # as an attribute or an element
_END_OF_RDF = re.compile(rb"</rdf:RDF\s*>")


def packet(descriptions: bytes) -> bytes:
    """Return a packet of the given rdf:Description elements."""
    return (
        b"<?xpacket begin='\xef\xbb\xbf' id='W5M0MpCehiHzreSzNTczkc9d'?>"
        b"<x:xmpmeta xmlns:x='adobe:ns:meta/'><rdf:RDF %s>%s</rdf:RDF></x:xmpmeta>"
        b"<?xpacket end='w'?>"
    ) % (_RDF, descriptions)


def tag_of(xmp: bytes) -> str | None:
    """Return the kind of result that a packet marks its picture as."""
    return _value(_RESULT, xmp)


def origin_of(xmp: bytes) -> str | None:
    """Return the digest of the photo and the options that a batch made a result from."""
    return _value(_ORIGIN, xmp)


def with_origin(xmp: bytes, origin: str) -> bytes:
    return _stating(xmp, _ORIGIN, origin)


def marked(xmp: bytes, tag: str | None) -> bytes:
    """Return the packet with the mark set and every other byte as it was."""
    return _stating(xmp, _RESULT, tag or WRITTEN)


def _value(name: bytes, xmp: bytes) -> str | None:
    found = re.search(_PROPERTY % name, xmp)
    return found[2].decode() if found else None


def _stating(xmp: bytes, name: bytes, value: str) -> bytes:
    if _value(name, xmp):
        return re.sub(_PROPERTY % name, rb"\g<1>" + value.encode(), xmp, count=1)
    mark, end = _MARK % (_NAMESPACE, name, value.encode()), _END_OF_RDF.search(xmp)
    return xmp[: end.start()] + mark + xmp[end.start() :] if end else packet(mark)
