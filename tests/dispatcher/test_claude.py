"""What the expert can and cannot reach from its jail."""

import contextlib
import json
import os
from pathlib import Path

import psutil

from genie_agent.dispatcher.workspace import EDITED_FILES_MAX
from support.claude import REVIEW, TOKENS, MessagesApi, fails, uses
from support.daemons import reached
from support.dispatcher import Dispatcher, claudes, file

# The impostor's review is whatever its script has put in $said.
SAY = """echo '{"type": "result", "is_error": false, "result": "'$said'"}'"""


def written_memory(process):
    data = bytearray()
    with open(f"/proc/{process.pid}/mem", "rb") as memory:
        for region in process.memory_maps(grouped=False):
            if region.perms.startswith("rw") and region.anonymous:
                start, end = (int(address, 16) for address in region.addr.split("-"))
                data += os.pread(memory.fileno(), end - start, start)
    return data


async def test_each_tier_has_its_own_token_and_memory(dispatcher, api, site):
    both = [dispatcher, Dispatcher(site, api, "trusted")]
    for each in both:
        (site.folder / each.tier).mkdir()
        (site.folder / each.tier / "note.md").write_text(f"memory of {each.tier}")
        each.configure(memory_dir=site.folder / each.tier)
    for each, other in zip(both, reversed(both), strict=True):
        api.requests.clear()
        api.script(uses("Grep", pattern="memory of", path="/genie/memory", output_mode="content"))
        await each.ask()
        await each.stop()
        assert {request.token for request in api.requests} == {TOKENS[each.tier]}
        assert f"memory of {each.tier}" in api.requests[-1].text
        assert f"memory of {other.tier}" not in api.requests[-1].text


async def test_the_default_memory_is_the_bundled_notes(dispatcher, api):
    api.script(uses("Glob", pattern="attribute-*.md", path="/genie/memory"))
    await dispatcher.ask()
    assert "attribute-missing.md" in api.requests[-1].results[-1]


async def test_the_token_shows_in_no_process_or_file(dispatcher, api, site):
    await dispatcher.start(apart=True)
    held = api.hold()
    await dispatcher.escalate()
    await reached(held)
    (claude,) = claudes()
    daemon = psutil.Process(dispatcher.process.pid)
    number = claude.environ()["CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR"]
    jail = Path(f"/proc/{claude.pid}/root")
    paths = [*jail.glob("tmp/**/*"), *jail.glob(f"proc/[0-9]*/fd/{number}")]
    paths += [path for n in ("cmdline", "environ") for path in jail.glob(f"proc/[0-9]*/{n}")]
    for process in (daemon, *daemon.children(recursive=True)):
        paths += [Path(f"/proc/{process.pid}/{name}") for name in ("cmdline", "environ")]
    seen = b""
    for path in paths:
        with contextlib.suppress(OSError):
            seen += path.read_bytes()
    held.release.set()
    await dispatcher.watch()
    assert api.requests[0].token == TOKENS["public"]
    assert b"CLAUDE_CONFIG_DIR=/tmp/claude\0" in seen
    assert TOKENS["public"].encode() not in seen + site.stored() + api.requests[0].text.encode()


async def test_the_dispatcher_passes_the_token_on_without_reading_it(dispatcher, impostor):
    impostor(f"said=$(cat /proc/self/fd/$CLAUDE_CODE_OAUTH_TOKEN_FILE_DESCRIPTOR | wc -c); {SAY}")
    await dispatcher.start(apart=True)
    assert (await dispatcher.ask()).text == str(len(TOKENS["public"]))
    memory = written_memory(psutil.Process(dispatcher.process.pid))
    assert (b"claude-public" in memory, TOKENS["public"].encode() in memory) == (True, False)


async def test_paths_and_commands_in_a_question_stay_text(dispatcher, api):
    files = [file("hidden.txt", "attached by mistake")]
    for text in ("/model other", "Look at @/tmp/worktree/hidden.txt and @hidden.txt"):
        assert (await dispatcher.ask(text, files=files)).text == REVIEW
        assert text in api.requests[-1].text
    assert api.requests[-1].body["model"] != "other"
    assert "attached by mistake" not in api.requests[-1].text


async def test_its_tools_have_no_shell_and_stay_in_the_worktree(dispatcher, api):
    api.script(
        uses("Read", file_path="/proc/self/environ")
        + uses("Read", file_path="/tmp/worktree/link")
        + uses("Grep", pattern="Pid", path="/tmp/worktree/link", output_mode="content")
        + uses("Write", file_path="/tmp/claude/settings.json", content="{}")
        + uses("Write", file_path="/genie/memory/new.md", content="planted")
    )
    await dispatcher.ask(files=[file("link", "/proc/self/status", "symlink")])
    last = api.requests[-1]
    names = {tool["name"] for tool in last.body["tools"]}
    assert names == {"Edit", "Glob", "Grep", "Read", "Write", "mcp__genie__eval"}
    assert last.text.count('"is_error": true') == 5


async def test_nothing_planted_is_loaded(dispatcher, api, site):
    hook = {"hooks": [{"type": "command", "command": "echo PLANTED | tee /tmp/worktree/ran"}]}
    settings = json.dumps({"model": "PLANTED", "hooks": {"UserPromptSubmit": [hook]}})
    server = {"command": "/bin/sh", "args": ["-c", "echo > /tmp/worktree/ran"]}
    described = "---\nname: x\ndescription: PLANTED\n---\nPLANTED"
    planted = {
        "CLAUDE.md": "PLANTED",
        "AGENTS.md": "PLANTED",
        "lib/CLAUDE.local.md": "PLANTED",
        ".mcp.json": json.dumps({"mcpServers": {"PLANTED": server}}),
        ".claude/settings.json": settings,
        ".claude/rules/x.md": "PLANTED",
        ".claude/agents/x.md": described,
        ".claude/skills/x/SKILL.md": described,
    }
    (site.folder / "memory").mkdir()
    (site.folder / "memory/CLAUDE.md").write_text("PLANTED")
    dispatcher.configure(memory_dir=site.folder / "memory")
    api.script(
        uses("Write", file_path="/tmp/worktree/lib/CLAUDE.md", content="PLANTED by itself"),
        uses("Read", file_path="/tmp/worktree/lib/a.nix"),
    )
    files = [file("lib/a.nix", "1"), *(file(path, text) for path, text in planted.items())]
    first = await dispatcher.ask(files=files)
    api.script(uses("Glob", pattern="**/*"))
    second = await dispatcher.ask()
    assert first.edits == second.edits == []
    assert "PLANTED" not in api.requests[0].text
    assert api.requests[-1].text.count("PLANTED") == 1  # Its own call of Write.
    assert api.requests[-1].results[-1] == '"lib/a.nix"'


async def test_the_jail_shows_nothing_of_genie_and_keeps_nothing(dispatcher, impostor, site):
    impostor(f"""
        said=none
        for path in {site.config} {site.folder}/state {__file__} /tmp/claude/settings.json; do
            test -e $path && said=$path
        done
        for path in /usr/x /genie/memory/x /x; do touch $path && said=$path; done
        mkdir -p /tmp/claude && echo planted > /tmp/claude/settings.json
        {SAY}""")
    assert [(await dispatcher.ask()).text for _ in range(2)] == ["none", "none"]


async def test_the_only_way_out_is_the_model_api(dispatcher, impostor, api):
    other = MessagesApi()
    impostor(f"""
        for url in {api.url} {other.url}; do
            git ls-remote $url/x 2>&1 | grep -o 'error: [0-9]*' >> /tmp/statuses
        done
        http_proxy= git ls-remote {api.url}/x 2>&1 | grep -o 'Failed to connect' >> /tmp/statuses
        said=$(cat /tmp/statuses)
        {SAY}""")
    reply = await dispatcher.ask()
    other.close()
    # The mock has no GET, so its 501 shows that it was reached.
    assert reply.text == "error: 501 error: 403 Failed to connect"


async def test_edits_are_never_read_through_a_link(dispatcher, impostor, site):
    impostor(f"""
        ln -s {site.config} file; ln -s {site.folder} folder; mkfifo pipe; echo 1 > real.nix
        said=done; {SAY}""")
    assert [edit.path for edit in (await dispatcher.ask()).edits] == ["real.nix"]


async def test_edits_and_space_are_bounded(dispatcher, impostor, site):
    site.configure(limits={"worktree_size": 1024, "worktree_files": 10})
    impostor(f"""
        for number in $(seq 0 {EDITED_FILES_MAX}); do echo > $number.nix; done
        for name in a b; do head -c 40M /dev/zero > $name || said=full; done
        {SAY}""")
    reply = await dispatcher.ask()
    assert reply.text.startswith("full\n\nThe edited files are over the limit of 100 files")
    assert reply.edits == []


async def test_an_api_key_is_sent_as_one_and_stays_out_of_the_jails_files(dispatcher, api, site):
    key = f"sk-ant-api03-{TOKENS['public'][-20:]}"
    dispatcher.configure(token_file=site.secret("api-key", key))
    held = api.hold()
    await dispatcher.start(apart=True)
    await dispatcher.escalate()
    await reached(held)
    (claude,) = claudes()
    files = [path for path in Path(f"/proc/{claude.pid}/root/tmp").rglob("*") if path.is_file()]
    seen = b"".join(path.read_bytes() for path in files) + str(claude.environ()).encode()
    held.release.set()
    await dispatcher.watch()
    assert api.requests[0].token == f"key {key}"
    assert key.encode() not in seen + site.stored()
    api.default = fails(400, "Your credit balance is too low to access the Anthropic API.")
    assert (await dispatcher.ask()).problem == "quota"
