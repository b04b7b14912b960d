"""Reads the secrets that the configuration points at."""

import os
from pathlib import Path

from genie_agent.config import cleartext
from genie_agent.config.locate import ConfigError
from genie_agent.config.schema import Config
from genie_agent.core.redactor import Redactor


def read_credential(config: Config, key: str) -> str | None:
    """The one token in the file that `key` names, or None if `key` is not set."""
    file = config.credential_files.get(key)
    if file is None:
        return None
    cleartext.refuse_public(config, key)
    token = _read(key, file).strip()
    if not (token and token.isascii() and token.isprintable() and " " not in token):
        raise ConfigError(f"{key}: {file} must hold the credential alone, on one line, as UTF-8.")
    return token


def build_redactor(config: Config, *own_credentials: str | None) -> Redactor:
    listed = [
        line
        for file in config.redactor.secret_files
        for line in _read("redactor.secret_files", file).splitlines()
    ]
    return Redactor([*filter(None, own_credentials), *listed])


def readable_redactor(config: Config) -> Redactor:
    """For the `genie` command, which knows whichever credentials its user may read."""
    keys = [key for key, file in config.credential_files.items() if os.access(file, os.R_OK)]
    own = [_read(key, config.credential_files[key]) for key in keys]
    return build_redactor(config, *own)


def _read(key: str, file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        remedy = "Create it, readable by this user, or correct the path"
        raise ConfigError(f"{key}: cannot read {file}: {error.strerror}. {remedy}.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{key}: {file} is not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:  # Such a secret would match nothing, and so be left unredacted.
        raise ConfigError(f"{key}: {file} is binary or UTF-16. Save it as UTF-8.")
    return text
