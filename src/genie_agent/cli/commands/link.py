"""Makes the two keys of a link, and prints each host's settings."""

import base64
import json
import os
import ssl
import subprocess
from argparse import Namespace
from ipaddress import ip_address
from pathlib import Path

from pydantic import TypeAdapter

from genie_agent.cli.errors import CommandFailed, UsageError
from genie_agent.config.links import REMOTE_DAEMONS, split_address
from genie_agent.config.values import HostAndPort

_NEW_KEY = [
    *("openssl", "req", "-config", os.devnull, "-x509", "-newkey", "ed25519", "-nodes"),
    *("-keyout", "-", "-days", "36500", "-addext", "basicConstraints=critical,CA:FALSE"),
]


def run(arguments: Namespace) -> int:
    name, folder = arguments.name, Path(arguments.folder)
    if (arguments.root is None) != (name == "guard"):
        raise UsageError("a dispatcher calls root, so it needs --root; the guard takes none.")
    addresses = {end: _address(end, getattr(arguments, end)) for end in ("root", "remote")}
    files = {end: folder / f"link-{name}-{end}.pem" for end in addresses}
    if taken := next(filter(os.path.lexists, files.values()), None):
        raise CommandFailed(f"{taken} exists. Move it away, or choose another folder.")
    keys = {end: _new_key(f"genie {name} {end}") for end in files}
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for end, file in files.items():
            with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
                stream.write(keys[end])
    except OSError as error:
        raise CommandFailed(f"cannot write {error.filename}: {error.strerror}.") from None

    for end, other, daemon in (
        ("root", "remote", "root"),
        ("remote", "root", REMOTE_DAEMONS[name]),
    ):
        print(f"# On the host of genie-{daemon}, with {files[end].name} beside the configuration:")
        if end == "remote":
            print(f'[links]\nhere = "{name}"\n')
        own = addresses[end]
        settings = {
            "key_file": files[end].name,
            "listen": own and _to_listen_on(own),
            "connect": addresses[other],
            "peer_certificate": _certificate(keys[other]),
        }
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items() if value]
        print(f"[links.{name}]", *lines, "", sep="\n")
    return 0


def _address(end: str, given: str | None) -> str | None:
    try:
        return None if given is None else TypeAdapter(HostAndPort).validate_python(given)
    except ValueError:
        raise UsageError(f"--{end}: write a host and its port, such as {end}.lan:7400.") from None


def _to_listen_on(address: str) -> str:
    host, port = split_address(address)
    try:
        ip_address(host)
    except ValueError:
        return f"0.0.0.0:{port}"
    return address


def _new_key(subject: str) -> str:
    """A private key, and then its self-signed certificate, as PEM."""
    try:
        made = subprocess.run(
            [*_NEW_KEY, "-subj", f"/CN={subject}"], capture_output=True, text=True
        )
    except FileNotFoundError:
        raise CommandFailed("openssl is not on PATH. Install it.") from None
    if made.returncode:
        raise CommandFailed(f"openssl failed: {made.stderr.strip()}")
    return made.stdout


def _certificate(pem: str) -> str:
    der = ssl.PEM_cert_to_DER_cert(pem[pem.index("-----BEGIN CERTIFICATE-----") :])
    return base64.b64encode(der).decode()
