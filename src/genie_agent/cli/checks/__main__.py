"""The child in which a daemon checks itself: python -m genie_agent.cli.checks DAEMON FILE."""

import asyncio
import contextlib
import json
import sys

from genie_agent.cli.checks.abilities import check_abilities
from genie_agent.config.credentials import build_redactor, read_credential
from genie_agent.config.locate import ConfigError
from genie_agent.daemon.reload import read_as_daemon


async def main(daemon: str, file: str) -> None:
    config, own = read_as_daemon(file or None), []
    for key in config.credentials_of(daemon):
        with contextlib.suppress(ConfigError):
            own.append(read_credential(config, key))
    redactor = build_redactor(config, *own)  # A server's error may repeat the key.
    async for finding in check_abilities(config, daemon):
        print(json.dumps(vars(finding) | {"detail": redactor.redact(finding.detail)}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
