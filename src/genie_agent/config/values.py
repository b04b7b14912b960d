"""The kinds of value that settings take."""

import contextlib
import grp
import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import SplitResult, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
)
from pydantic import ByteSize as _ByteSize

from genie_agent.config import locate
from genie_agent.core import blocks

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

_MXID = re.compile(r"@[!-9;-~]+:[A-Za-z0-9.:\[\]-]+")


class Section(BaseModel):
    """A table. scripts/settings_page.py makes the manual from the string under each key.

    One that starts with "Bounds" goes into the table of limits. One that ends in "Default: ..."
    tells of a default that is worked out later. Python drops these strings when it compiles.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


def is_mxid(text: str) -> bool:
    return len(text) <= 255 and _MXID.fullmatch(text) is not None


def lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _mxid(text: str) -> str:
    if not is_mxid(text):
        raise ValueError('write a full Matrix id, such as "@name:example.org"')
    if blocks.is_glob(text):
        raise ValueError("a glob matches nobody here; write one person's id")
    return text


def _mxid_or_glob(text: str) -> str:
    return blocks.read_pattern(text) if blocks.is_glob(text) else _mxid(text)


def _path(value: Any, info: ValidationInfo) -> Path:
    if not (isinstance(value, str) and value and value.isprintable()):
        raise ValueError('write a path in quotes, such as "/var/lib/genie-agent"')
    context = info.context or {}
    if context.get("system") and value.partition("/")[0] == "~":
        problem = "in a system installation the daemons cannot see your home"
        raise ValueError(f"{problem}; move it to /etc/genie-agent or /srv, and write that path")
    path = locate.absolute(value, context.get("file"))
    if folder := context.get("credentials"):
        copy = os.path.join(folder, locate.credential_name(path))
        return Path(copy if os.path.exists(copy) else path)
    return Path(path)


def _size(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return int(TypeAdapter(_ByteSize).validate_python(value))
    except ValueError:
        raise ValueError('write a size, such as "512MiB" or "4GiB"') from None


def _address(text: str) -> SplitResult | None:
    # The errors of urlsplit quote the text, which may hold a misplaced credential.
    with contextlib.suppress(ValueError):
        parts = urlsplit(text)
        if parts.hostname and parts.port != 0 and text.isprintable() and " " not in text:
            return parts
    return None


def _url(text: str) -> str:
    parts = _address(text.strip())
    if "://" not in text and _address(f"//{text.strip()}"):
        raise ValueError('write the whole address: put "https://" or "http://" before the name')
    if not parts or parts.scheme not in ("http", "https") or parts.fragment:
        raise ValueError('write an http(s) address, such as "http://127.0.0.1:8080/v1"')
    if "@" in parts.netloc or parts.query:
        raise ValueError("leave out the user name and query; a key belongs in its own file")
    return parts.geturl().rstrip("/")


def _host_and_port(text: str) -> str:
    parts = _address(f"//{text}")
    if not (parts and parts.port and parts.netloc == text) or "@" in text:
        raise ValueError('write a host and its port, such as "git.internal:443"')
    return text.lower()


def _user(name: str) -> str:
    # The longest suffix, "-trusted", must fit the 31 characters that systemd allows.
    if not re.fullmatch(r"[a-z_][a-z0-9_-]{0,22}", name) or name in ("root", "nobody"):
        raise ValueError('name an account for Genie alone, of at most 23 of a-z, 0-9, "_" and "-"')
    return name


def _group(name: str, info: ValidationInfo) -> str:
    try:
        if not (info.context or {}).get("elsewhere"):
            grp.getgrnam(name)
    except KeyError:
        raise ValueError("no such group exists; create it or correct the name") from None
    return name


Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Size = Annotated[int, Field(gt=0), BeforeValidator(_size)]
FilePath = Annotated[Path, BeforeValidator(_path)]
Mxid = Annotated[str, AfterValidator(_mxid)]
MxidOrGlob = Annotated[str, AfterValidator(_mxid_or_glob)]
Url = Annotated[str, AfterValidator(_url)]
HostAndPort = Annotated[str, AfterValidator(_host_and_port)]
User = Annotated[str, AfterValidator(_user)]
Group = Annotated[str, AfterValidator(_group)]
