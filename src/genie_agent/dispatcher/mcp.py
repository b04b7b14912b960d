"""Root's tools as an MCP server. Each turn has its own, inside its own jail's /tmp."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from genie_agent.config.values import MIB
from genie_agent.dispatcher.workspace import TOOL_SOCKET, TooManyEdits, Workspace
from genie_agent.wire.envelope import Refused
from genie_agent.wire.expert import Edit, ExpertTool

_PROTOCOL = "2025-06-18"
_METHOD_NOT_FOUND = -32601
_CONNECTIONS = 4


@dataclass(frozen=True)
class Tools:
    offered: Sequence[ExpertTool]
    # It is bound to one thread and escalation already, so a call cannot name another.
    use: Callable[[str, dict[str, Any], list[Edit]], Awaitable[str]]


@contextlib.asynccontextmanager
async def serve_tools(tools: Tools, workspace: Workspace) -> AsyncIterator[None]:
    connections: list[asyncio.Task[None]] = []

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            while line := await reader.readline():
                if "id" in (request := json.loads(line)):
                    answer = await _answer(request, tools, workspace)
                    frame = {"jsonrpc": "2.0", "id": request["id"], **answer}
                    writer.write(json.dumps(frame).encode() + b"\n")
                    await writer.drain()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(connections) < _CONNECTIONS:
            connections.append(asyncio.create_task(converse(reader, writer)))
        else:
            writer.close()

    server = await asyncio.start_unix_server(accept, workspace.top / TOOL_SOCKET, limit=MIB)
    try:
        yield
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _answer(request: dict[str, Any], tools: Tools, workspace: Workspace) -> dict[str, Any]:
    result: dict[str, Any]
    match request:
        case {"method": "initialize"}:
            result = {
                "protocolVersion": _PROTOCOL,
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "genie", "version": "1"},
            }
        case {"method": "ping"}:
            result = {}
        case {"method": "tools/list"}:
            result = {"tools": list(map(_describe, tools.offered))}
        case {"method": "tools/call", "params": {"name": str(name)} as call}:
            try:
                text = await tools.use(name, call.get("arguments") or {}, await workspace.edits())
                result = {"content": [{"type": "text", "text": text}]}
            except (Refused, TooManyEdits) as error:
                result = {"content": [{"type": "text", "text": str(error)}], "isError": True}
        case _:
            return {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}
    return {"result": result}


def _describe(tool: ExpertTool) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
