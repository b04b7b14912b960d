"""Plain http(s) addresses. Each is read once, so the host that is checked is the one asked."""

import re
from urllib.parse import urljoin, urlsplit

import idna
from httpx import URL, InvalidURL

_LENGTH = 4096
_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+")


def plain_url(text: str, base: URL | None = None) -> URL | None:
    """None if it is another kind of address, or has a user name."""
    if len(text) > _LENGTH or not text.isprintable():
        return None
    try:
        parts = urlsplit(urljoin(str(base), text) if base else text)
        host = parts.hostname or ""
        if not host.isascii():
            # As browsers do. Python's own codec would make `fass.de` of `faß.de`.
            host = idna.encode(parts.netloc.partition(":")[0], uts46=True).decode()
        is_plain = parts.scheme in ("http", "https") and "@" not in parts.netloc
        if not (is_plain and parts.port != 0 and _HOST.fullmatch(host)):
            return None
        rest = parts._replace(scheme="", netloc="host", path=parts.path or "/").geturl()
        url = URL(rest, scheme=parts.scheme, host=host, port=parts.port)
    except (ValueError, InvalidURL):
        return None
    return url if len(str(url)) <= _LENGTH else None


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.netloc) == (other.scheme, other.netloc)


def port_of(url: URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)
