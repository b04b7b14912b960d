"""A real Synapse on loopback, and a proxy in front of it that a test can make misbehave."""

import asyncio
import contextlib
import itertools
import json
import shutil
import socket
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from support.site import eventually, random_secret

PYTHON = Path(__file__).parents[2] / ".cache/synapse/bin/python"
SERVER_NAME = "localhost"
_PLENTY = {"per_second": 10_000, "burst_count": 10_000}


class Synapse:
    def __init__(self, **settings):
        assert PYTHON.exists(), "Synapse is not installed; scripts/test installs it"
        self._folder = Path(tempfile.mkdtemp(prefix="genie-synapse-"))
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._numbers = itertools.count()
        (self._folder / "settings.yaml").write_text(json.dumps(_settings(port) | settings))
        logging = {"version": 1, "root": {"level": "ERROR"}}
        (self._folder / "logging.yaml").write_text(json.dumps(logging))
        self.start()

    def unique(self, name):
        return f"{name}{next(self._numbers)}"

    def start(self):
        command = ["setpriv", "--pdeathsig", "KILL", PYTHON, "-m", "synapse.app.homeserver"]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                [*command, "-c", "settings.yaml"], cwd=self._folder, stdout=log, stderr=log
            )
        eventually(self._is_up, patience_s=120)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self._folder)

    def _is_up(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), direct.open(f"{self.url}/health"):
            return True


def _settings(port):
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
    return {
        "server_name": SERVER_NAME,
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "database": {"name": "sqlite3", "args": {"database": "synapse.db"}},
        "log_config": "logging.yaml",
        "media_store_path": "media",
        "signing_key": "ed25519 a_test " + random_secret("signing", 42) + "A",
        "macaroon_secret_key": random_secret("macaroon"),
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "presence": {"enabled": False},
        "user_directory": {"enabled": False},
        "push": {"enabled": False},
        "rc_message": _PLENTY,
        "rc_registration": _PLENTY,
        "rc_room_creation": _PLENTY,
        "rc_joins_per_room": _PLENTY,
        "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _PLENTY),
        "rc_joins": dict.fromkeys(("local", "remote"), _PLENTY),
        "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _PLENTY),
    }


class Proxy:
    """Forwards to Synapse, except where a fault has been queued for a piece of the path."""

    def __init__(self, synapse):
        self._target = synapse.url
        self._faults = []
        self._rewrites = []
        self._dropped = asyncio.Event()
        self.requests = []

    async def __aenter__(self):
        self._session = aiohttp.ClientSession()
        self._runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.01
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_error):
        await self._runner.cleanup()
        await self._session.close()

    def seen(self, piece):
        return [path for path in self.requests if piece in path]

    def fail(self, piece, status, body=None, times=1, headers=None):
        async def fault(_forward):
            return web.json_response(body, status=status, headers=headers)

        self._faults += [(piece, fault)] * times

    def rewrite(self, piece, change):
        """From now on, `change` turns the query of each such request into the one to send."""
        self._rewrites.append((piece, change))

    def hold(self, piece, *, forwarded):
        """Holds the next such request until `drop_held`. The event says when it has come."""
        reached = asyncio.Event()

        async def fault(forward):
            if forwarded:
                await forward()
            reached.set()
            await self._dropped.wait()
            return web.Response(status=502, text="Bad Gateway")

        self._faults.append((piece, fault))
        return reached

    def drop_held(self):
        self._dropped.set()
        self._dropped.clear()

    async def _handle(self, request):
        async def forward():
            url = URL(self._target + request.raw_path, encoded=True)
            for piece, change in self._rewrites:
                url = url.with_query(change(dict(url.query))) if piece in request.path else url
            headers = {k: v for k, v in request.headers.items() if k == "Authorization"}
            try:
                async with self._session.request(
                    request.method, url, data=await request.read(), headers=headers
                ) as reply:
                    return web.Response(status=reply.status, body=await reply.read())
            except aiohttp.ClientError:
                return web.Response(status=502, text="Bad Gateway")

        self.requests.append(request.path)
        for queued in self._faults:
            if queued[0] in request.path:
                self._faults.remove(queued)
                return await queued[1](forward)
        return await forward()
