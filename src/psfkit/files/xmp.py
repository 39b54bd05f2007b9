"""The mark that tells psfkit's results from originals: one XMP property in its own namespace."""

import re

_NAMESPACE = b"urn:psfkit:xmp:1/"
_RDF = b"xmlns:rdf='http://www.w3.org/1999/02/22-rdf-syntax-ns#'"
_MARK = b"<rdf:Description rdf:about='' xmlns:psfkit='%s' psfkit:Result='True'/>" % _NAMESPACE
_END_OF_RDF = re.compile(rb"</rdf:RDF\s*>")


def packet(descriptions: bytes) -> bytes:
    """Return a packet of the given rdf:Description elements."""
    return (
        b"<?xpacket begin='\xef\xbb\xbf' id='W5M0MpCehiHzreSzNTczkc9d'?>"
        b"<x:xmpmeta xmlns:x='adobe:ns:meta/'><rdf:RDF %s>%s</rdf:RDF></x:xmpmeta>"
        b"<?xpacket end='w'?>"
    ) % (_RDF, descriptions)


def is_marked(xmp: bytes) -> bool:
    return _NAMESPACE in xmp


def marked(xmp: bytes) -> bytes:
    """Return the packet with the mark added and every other byte as it was."""
    if is_marked(xmp):
        return xmp
    end = _END_OF_RDF.search(xmp)
    return xmp[: end.start()] + _MARK + xmp[end.start() :] if end else packet(_MARK)
