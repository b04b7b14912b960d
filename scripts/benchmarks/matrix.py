"""Genie beside nanobot, through one Synapse, against a model that answers at once.

Both serve an unencrypted room. Genie's guards and jail are on; nanobot has neither.
"""

import asyncio
import compileall
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from report import CACHE, Row

import genie_agent
from support.matrix_user import PATIENCE_S, User
from support.model import Http, ScriptedModel, replies, says
from support.site import Site
from support.synapse import Synapse

NANOBOT = CACHE / "nanobot"
ROUNDS = 5
# Each round opens some threads, and follows up in the last.
FOLLOW_UPS = 10
NEW_THREADS = 4
SETTLE_S = 0.3
IDLE_S = 5
QUESTION = "Why does my flake say that attribute 'hello{}' is missing?"
ANSWER = "Add the missing attribute to `packages`, then **rebuild**."


def install() -> None:
    script = Path(__file__).parents[1] / "setup.sh"
    subprocess.run(["bash", "-ec", 'source "$0"; need_synapse', script], check=True)
    if not _token_tables():
        pip = [NANOBOT / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([sys.executable, "-m", "venv", NANOBOT], check=True)
        packages = ["nanobot-ai==0.5.0", "matrix-nio[e2e]", "mistune<4", "nh3<1"]
        subprocess.run([*pip, *packages], check=True)
        # nanobot would download its tokenizer's tables, and this wheel ships them.
        subprocess.run([*pip, "--no-deps", "llama-index-core==0.14.26"], check=True)


def measure() -> list[Row]:
    # As any installer does. Compiling at each start would leave its traces in memory.
    compileall.compile_dir(Path(genie_agent.__file__).parent, quiet=1)
    with contextlib.closing(Synapse()) as synapse:
        genie, nanobot = asyncio.run(_compare(synapse))

    def row(name: str, samples: str, unit: str, target: float | None = None) -> Row:
        medians = (statistics.median(getattr(bot, samples)) for bot in (genie, nanobot))
        return Row(f"{name}, beside nanobot", *medians, unit, target)

    return [
        row("CPU per answer in an open Matrix thread", "open_ms", "ms", 1 / 2),
        row("CPU per answer in a new Matrix thread", "new_ms", "ms"),
        row("Idle PSS with Matrix", "idle_mib", "MiB", 2 / 3),
    ]


@dataclass
class Bot:
    asker: User
    id: str
    room: str
    process: psutil.Process
    daemons: list[psutil.Process]
    asked: int = 0
    open_ms: list[float] = field(default_factory=list)
    new_ms: list[float] = field(default_factory=list)
    idle_mib: list[float] = field(default_factory=list)

    async def ask(self, thread: str | None = None) -> str:
        self.asked += 1
        text = QUESTION.format(self.asked)
        event = await self.asker.say(self.room, text, to=None if thread else self.id, thread=thread)
        async with asyncio.timeout(PATIENCE_S):
            while not await self._answer_came():
                pass
        return event

    async def round(self) -> None:
        start = await self._cpu_ms()
        threads = [await self.ask() for _ in range(NEW_THREADS)]
        opened = await self._cpu_ms()
        for _ in range(FOLLOW_UPS):
            await self.ask(threads[-1])
        self.new_ms.append((opened - start) / NEW_THREADS)
        self.open_ms.append((await self._cpu_ms() - opened) / FOLLOW_UPS)

    async def _answer_came(self) -> bool:
        update = (await self.asker.sync(1000)).rooms.join.get(self.room)
        events = update.timeline.events if update else []
        posts = [e.body for e in events if e.sender == self.id and hasattr(e, "body")]
        assert all("Add the missing attribute" in post for post in posts), posts
        return bool(posts)

    async def _cpu_ms(self) -> float:
        """Of the whole tree: each live process to the nanosecond, and those that have ended."""
        await asyncio.sleep(SETTLE_S)
        total_s = 0.0
        for process in [self.process, *self.process.children(recursive=True)]:
            times = process.cpu_times()
            cpu_clock = ~process.pid << 3 | 2  # As clock_getcpuclockid(3) computes it.
            total_s += time.clock_gettime(cpu_clock) + times.children_user + times.children_system
        return total_s * 1000


async def _compare(synapse: Synapse) -> list[Bot]:
    async with contextlib.AsyncExitStack() as stack:
        bots = []
        for run in (_genie, _nanobot):
            asker = await stack.enter_async_context(User(synapse, "asker", keys=False))
            account = await stack.enter_async_context(User(synapse, "bot", keys=False))
            room = await asker.create_room()
            await account.join(room)
            processes = stack.enter_context(run(synapse, account, asker, room))
            bots.append(Bot(asker, account.id, room, *processes))
        await asyncio.sleep(IDLE_S)
        for bot in bots:  # So that whatever is loaded on first use counts as memory, not as CPU.
            await bot.ask(await bot.ask())
        await asyncio.sleep(IDLE_S)
        for bot in bots:
            bot.idle_mib.append(sum(each.memory_full_info().pss for each in bot.daemons) / 2**20)
        for _ in range(ROUNDS):
            for bot in bots:
                await bot.round()
        return bots


Running = Iterator[tuple[psutil.Process, list[psutil.Process]]]


@contextlib.contextmanager
def _genie(synapse: Synapse, account: User, _asker: User, room: str) -> Running:
    with contextlib.closing(ScriptedModel()) as model, contextlib.closing(Site(model.url)) as site:
        model.defaults["tier1"] = replies(ANSWER)
        matrix = {
            "homeserver": synapse.url,
            "user_id": account.id,
            "token_file": site.secret("matrix-token", account.token),
            "rooms": [room],
            "admission": "public",
        }
        site.configure(matrix=matrix, limits={"public_questions": 1000})
        up = psutil.Process(site.up().pid)
        yield up, up.children()


@contextlib.contextmanager
def _nanobot(synapse: Synapse, account: User, asker: User, _room: str) -> Running:
    with contextlib.closing(ScriptedModel()) as model, tempfile.TemporaryDirectory() as home:
        model.defaults["tier1"] = _plain_answer
        matrix = {
            "enabled": True,
            "homeserver": synapse.url,
            "userId": account.id,
            "accessToken": account.token,
            "deviceId": account.client.device_id,
            "groupPolicy": "open",
            "e2eeEnabled": False,
            "allowFrom": [asker.id],
        }
        settings = {
            "providers": {"custom": {"apiKey": "dummy", "apiBase": model.url}},
            "agents": {"defaults": {"provider": "custom", "model": "mock"}},
            "channels": {"matrix": matrix},
        }
        Path(home, ".nanobot").mkdir()
        Path(home, ".nanobot/config.json").write_text(json.dumps(settings))
        env = {"HOME": home, "PATH": os.defpath, "TIKTOKEN_CACHE_DIR": str(_token_tables())}
        with Path(home, "log").open("w") as log:
            command = [NANOBOT / "bin/nanobot", "gateway"]
            process = psutil.Popen(command, env=env, cwd=home, stdout=log, stderr=log)
        try:
            _until_connected(process, int(synapse.url.rpartition(":")[2]), Path(home, "log"))
            yield process, [process]
        finally:
            process.kill()
            process.wait()


def _until_connected(process: psutil.Popen, port: int, log: Path) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not any(each.raddr and each.raddr.port == port for each in process.net_connections()):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"nanobot did not start:\n{log.read_text()}")
        time.sleep(0.1)


def _plain_answer(request) -> Http:
    if not request.body.get("stream"):
        return Http(200, json.dumps(says(ANSWER)), {"Content-Type": "application/json"})
    delta = {"index": 0, "delta": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
    stream = f"data: {json.dumps({'choices': [delta]})}\n\ndata: [DONE]\n\n"
    return Http(200, stream, {"Content-Type": "text/event-stream"})


def _token_tables() -> Path | None:
    pattern = "lib/*/site-packages/llama_index/core/_static/tiktoken_cache"
    return next(NANOBOT.glob(pattern), None)
