"""The mark that tells psfkit's results from originals: XMP properties in its own namespace."""

import re

# The kinds of result. Each is also what ends such a result's name.
CORRECTED, SIMULATED, PRECOMPENSATED = "psfkit", "simulated", "precompensated"
WRITTEN = "written"  # any other picture, which folder runs treat as an original

_NAMESPACE = b"urn:psfkit:xmp:1/"
_RDF = b"xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'"
_MARK = b"<rdf:Description rdf:about='' xmlns:psfkit='%s' psfkit:Result='%s'/>"
_TAG = re.compile(rb"(psfkit:Result\s*(?:=\s*['\"]|>))(\w+)")  # as an attribute or an element
_ORIGIN = re.compile(rb"psfkit:Origin\s*=\s*['\"](\w+)['\"]\s*")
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
    found = _TAG.search(xmp)
    return found[2].decode() if found else None


def origin_of(xmp: bytes) -> str | None:
    """Return the digest of the photo and the options that a batch made a result from."""
    found = _ORIGIN.search(xmp)
    return found[1].decode() if found else None


def with_origin(xmp: bytes, origin: str) -> bytes:
    """Return a marked packet that states its origin."""
    stated = b"psfkit:Origin='%s' " % origin.encode()
    return re.sub(rb"(?=psfkit:Result\s*=)", stated, _ORIGIN.sub(b"", xmp), count=1)


def marked(xmp: bytes, tag: str | None) -> bytes:
    """Return the packet with the mark set and every other byte as it was."""
    tag = tag or WRITTEN
    if tag_of(xmp):
        return _TAG.sub(rb"\g<1>" + tag.encode(), xmp, count=1)
    mark, end = _MARK % (_NAMESPACE, tag.encode()), _END_OF_RDF.search(xmp)
    return xmp[: end.start()] + mark + xmp[end.start() :] if end else packet(mark)
