"""The real genie-dispatcher, with a recording stand-in for root."""

import asyncio
import base64
import contextlib
import itertools
import subprocess
import sys
import time

import psutil

from genie_agent.config.load import load
from genie_agent.dispatcher.service import service
from genie_agent.wire import expert as wire
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Done, Refused
from genie_agent.wire.files import File
from genie_agent.wire.server import is_own_user, listen
from support.claude import expert_settings
from support.daemons import PATIENCE_S, until

EVAL = wire.ExpertTool(
    name="eval",
    description="Evaluate the flake.",
    input_schema={"type": "object", "properties": {"attribute": {"type": "string"}}},
)


def file(path, text, type="regular"):
    return File(path=path, type=type, base64=base64.b64encode(text.encode()).decode())


def claudes(ancestor=None):
    """The Claude Code processes under that process, by default under this one."""

    def is_claude(process):
        with contextlib.suppress(psutil.Error):
            return process.cmdline()[:1] == ["/genie/claude"]

    return list(filter(is_claude, psutil.Process(ancestor).children(recursive=True)))


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Dispatcher:
    def __init__(self, site, api, tier="public"):
        site.configure(experts={tier: expert_settings(site, api, tier)})
        site.run_dir.mkdir(exist_ok=True)
        self.site = site
        self.tier = tier
        self.process = None
        self.replies = []
        self.archives = []
        self.tool_calls = []
        self.refusals_left = 0
        self.acknowledging = asyncio.Event()
        self.acknowledging.set()
        self._client = Client(site.run_dir / f"dispatcher-{tier}.sock")
        self._keys = itertools.count()
        self._stack = None

    def configure(self, **changes):
        self.site.configure(experts={self.tier: changes})

    async def start(self, apart=False, **changes):
        """Starts or restarts it: in the test's event loop, or `apart` as a process to kill."""
        await self.stop()
        self.configure(**changes)
        config = load(str(self.site.config))
        self._stack = contextlib.AsyncExitStack()
        table = {
            wire.ExpertReply: self._recorder(self.replies),
            wire.ArchiveTranscript: self._recorder(self.archives),
            wire.ListExpertTools: self._list_tools,
            wire.UseExpertTool: self._use_tool,
        }
        root = listen(config.expert_socket(self.tier), table, is_own_user)
        await self._stack.enter_async_context(root)
        if apart:
            command = [sys.executable, "-m", "genie_agent.dispatcher", self.tier]
            self.process = subprocess.Popen(command, env=self.site.env)
            self._stack.callback(self.process.wait)
            self._stack.callback(self.process.kill)
        else:
            await self._stack.enter_async_context(service(config, self.tier))

    async def stop(self):
        await self._client.close()
        if self._stack:
            await self._stack.aclose()

    async def call(self, request, reply=Done, key=None):
        if self._stack is None:
            await self.start()
        async with asyncio.timeout(PATIENCE_S):
            return await self._client.call(request, reply, key)

    async def escalate(self, text="Why?", thread="t", files=None, key=None, within_s=PATIENCE_S):
        key = key or f"key-{next(self._keys)}"
        deadline = time.time() + within_s
        request = wire.Escalate(thread=thread, text=text, files=files, deadline=deadline)
        await self.call(request, key=key)
        return key

    async def reply_to(self, key):
        return (await until(lambda: [reply for each, reply in self.replies if each == key]))[0]

    async def ask(self, text="Why?", thread="t", **options):
        reply = await self.reply_to(await self.escalate(text, thread, **options))
        await self.watch(thread)
        return reply

    async def watch(self, thread="t"):
        """Every line, once the conversation has nothing left to do."""
        lines, watched = [], wire.Watched(lines=[], next=0, working=True)
        while watched.working:
            watched = await self.call(wire.Watch(thread=thread, after=watched.next), wire.Watched)
            lines += watched.lines
        return lines

    async def health(self):
        return await self.call(wire.ReadExpertHealth(), wire.ExpertHealth)

    def _recorder(self, reports):
        async def record(report, key):
            if self.refusals_left:
                self.refusals_left -= 1
                raise Refused("internal", "not now")
            reports.append((key, report))
            await self.acknowledging.wait()
            return Done()

        return record

    async def _list_tools(self, _request):
        return wire.ExpertTools(tools=[EVAL])

    async def _use_tool(self, request):
        self.tool_calls.append(request)
        if request.arguments.get("attribute") == "forbidden":
            raise Refused("denied", "That is for trusted threads.")
        return wire.ExpertToolUsed(text="It evaluates to 42.")
