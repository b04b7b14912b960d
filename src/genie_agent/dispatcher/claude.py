"""One turn of Claude Code in a jail. The process ends with the turn, and the next one resumes."""

import asyncio
import contextlib
import json
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT
from urllib.parse import urlsplit

from genie_agent.config.values import GIB, MIB
from genie_agent.core.redactor import Redactor
from genie_agent.dispatcher.mcp import Tools, serve_tools
from genie_agent.dispatcher.preflight import Setup
from genie_agent.dispatcher.stream import Output, TurnFailed, message
from genie_agent.dispatcher.token import BadToken, token_pipe
from genie_agent.dispatcher.workspace import (
    CLAUDE_FOLDER,
    SESSION_ID,
    TOOL_SOCKET,
    WORKTREE,
    Contents,
    TooManyEdits,
    Workspace,
)
from genie_agent.sandbox.addresses import AddressFilter
from genie_agent.sandbox.capture import python_command, with_proxy
from genie_agent.sandbox.egress import Egress
from genie_agent.sandbox.jail import Jail, Limits, kill
from genie_agent.wire.expert import Edit

LINE_SIZE_MAX = 16 * MIB
_OUTPUT_MAX = 256 * MIB
_TRAFFIC_MAX = GIB
_MEMORY_MAX = 4 * GIB
_PROCESSES_MAX = 256
_OWN_SPACE = 64 * MIB
_HERE = Path(__file__).parent

_FLAGS = (
    *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--tools", "Read,Grep,Glob,Edit,Write", "--allowedTools", "Edit,Write,mcp__genie"),
    *("--restricted", "--permission-mode", "dontAsk", "--max-turns", "100"),
    *("--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
)
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "3",
    "DISABLE_AUTOUPDATER": "1",
    "ENABLE_TOOL_SEARCH": "false",
}


@dataclass(frozen=True)
class Review:
    text: str
    edits: list[Edit]
    session: bytes | None


class Claude:
    def __init__(self, setup: Setup, redactor: Redactor) -> None:
        self._setup = setup
        self._redactor = redactor
        self._limits = Limits(_MEMORY_MAX, setup.worktree_space + _OWN_SPACE, _PROCESSES_MAX)

    async def review(
        self, text: str, contents: Contents, tools: Tools, note: Callable[[str], None]
    ) -> Review:
        """Raises TurnFailed. However it ends, nothing of the jail is left."""
        async with contextlib.AsyncExitStack() as stack:
            handover, theirs = map(stack.enter_context, socket.socketpair())
            with theirs:
                process = await self._start(stack, theirs.fileno(), resume=bool(contents.session))
            if (tmp := await _receive_descriptor(handover)) is None:
                raise await _interruption(process, b"")
            workspace = Workspace(tmp, contents, self._redactor)
            stack.callback(workspace.close)
            await workspace.fill()
            await stack.enter_async_context(serve_tools(tools, workspace))
            with contextlib.suppress(ConnectionError):  # Its exit status will tell.
                handover.send(b".")
            answer = self._redactor.redact(await _converse(process, text, Output(note)))
            try:
                edits = await workspace.edits()
            except TooManyEdits as error:
                answer, edits = f"{answer}\n\n{error} They were discarded.", []
            return Review(answer, edits, await workspace.session())

    async def _start(
        self, stack: contextlib.AsyncExitStack, handover: int, *, resume: bool
    ) -> asyncio.subprocess.Process:
        settings = self._setup.settings
        jail = stack.enter_context(self._setup.sandbox.jail(self._limits))
        jail.mount_proc()  # Claude Code reads itself and its token there.
        proxy = await stack.enter_async_context(_only_to(settings.base_url).serving())
        entry = python_command(jail, _HERE / "jobs/entry.py")
        command = [*entry, str(handover), f"{jail.tmp}/{WORKTREE}", *self._command(jail, resume)]
        try:
            async with token_pipe(settings.local_token_file) as token:
                env = _ENVIRONMENT | {
                    "ANTHROPIC_BASE_URL": settings.base_url,
                    token.variable: str(token.descriptor),
                    "CLAUDE_CONFIG_DIR": f"{jail.tmp}/{CLAUDE_FOLDER}",
                    "HOME": f"{jail.tmp}/{CLAUDE_FOLDER}",
                }
                process = await jail.spawn(
                    *with_proxy(jail, proxy, command, env),
                    pass_fds=[proxy, handover, token.descriptor],
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=STDOUT,
                    limit=LINE_SIZE_MAX,
                )
                stack.push_async_callback(_end, process)
        except BadToken as error:
            raise TurnFailed("token", str(error)) from None
        return process

    def _command(self, jail: Jail, resume: bool) -> list[str]:
        python, *bridge = python_command(jail, _HERE / "jobs/bridge.py")
        server = {"command": python, "args": [*bridge, f"{jail.tmp}/{TOOL_SOCKET}"]}
        return [
            jail.expose(Path(jail.program(self._setup.program)), "/genie/claude"),
            *_FLAGS,
            *("--system-prompt-file", jail.expose(_HERE / "prompt.md", "/genie/prompt.md")),
            *("--add-dir", jail.expose(self._setup.memory, "/genie/memory")),
            *("--mcp-config", json.dumps({"mcpServers": {"genie": server}})),
            # The operator may have replaced the token since the last turn.
            *(("--allow-account-switch", "--resume") if resume else ("--session-id",)),
            SESSION_ID,
        ]


def _only_to(base_url: str) -> Egress:
    url = urlsplit(base_url)
    port = "" if url.port else ":443" if url.scheme == "https" else ":80"
    return Egress(AddressFilter([url.netloc + port]), hosts=(), size_max=_TRAFFIC_MAX)


async def _receive_descriptor(handover: socket.socket) -> int | None:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(handover, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(handover)
    _, descriptors, _, _ = socket.recv_fds(handover, 1, 1, socket.MSG_CMSG_CLOEXEC)
    return descriptors[0] if descriptors else None


async def _converse(process: asyncio.subprocess.Process, text: str, output: Output) -> str:
    assert process.stdin
    assert process.stdout
    process.stdin.write(message(text))
    process.stdin.close()  # So it answers, saves the conversation and exits.
    complaint, room = b"", _OUTPUT_MAX
    while line := await _read_line(process.stdout):
        if (room := room - len(line)) < 0:
            raise TurnFailed("error", f"Claude Code printed over {_OUTPUT_MAX:,} bytes.")
        output.take(line)
        complaint = complaint if line.startswith(b"{") else line
    if await process.wait() or output.answer is None:
        raise await _interruption(process, complaint)
    return output.answer


async def _read_line(stream: asyncio.StreamReader) -> bytes:
    try:
        return await stream.readline()
    except ValueError:
        raise TurnFailed("error", f"A line of output is over {LINE_SIZE_MAX:,} bytes.") from None


async def _interruption(process: asyncio.subprocess.Process, complaint: bytes) -> TurnFailed:
    rest, _ = await process.communicate()
    said = (complaint + rest).decode(errors="replace").strip()
    return TurnFailed("interrupted", f"Claude Code ended with status {process.returncode}. {said}")


async def _end(process: asyncio.subprocess.Process) -> None:
    kill(process)
    await process.communicate()  # A wait alone would hang on unread output.
