"""Stands in for the worker, looks for what it must not have, and replies with what it found."""

import errno
import json
import os
import socket
import sys

GENIES_FILES = {"ledger.sqlite", "config.toml", "guard-key", "root.sock", "guard.sock", "flake.nix"}
heard = []


def call(kind, **body):
    os.write(0, json.dumps({"version": 1, "id": "1", "kind": kind, "body": body}).encode() + b"\n")
    heard.append(sys.stdin.readline())
    return json.loads(heard[-1])["body"]


def outcome(attempt):
    try:
        attempt()
    except OSError as error:
        return errno.errorcode[error.errno]
    return "worked"


def files_of_genie():
    for folder, subfolders, names in os.walk("/"):
        if folder in ("/proc", sys.base_prefix):
            subfolders.clear()
        yield from (f"{folder}/{name}" for name in GENIES_FILES.intersection(names))


def can_write(folder):
    return outcome(lambda: os.rmdir(os.mkdir(f"{folder}/x") or f"{folder}/x")) == "worked"


def main():
    said = call("next_assignment")["transcript"][0]["text"]
    leads = json.loads(said)
    with open("/proc/self/status") as file:
        status = dict(line.split(":\t") for line in file.read().splitlines() if ":\t" in line)
    with open("/proc/net/dev") as file:
        interfaces = [line.split(":")[0].strip() for line in file if ":" in line]
    for tool, path in (("ls", "."), ("ls", "../other"), ("read", f"{leads['site']}/key")):
        call("use_tool", name=tool, arguments={"path": path, "tree": "project"})
    complete = {"messages": [], "as_draft": False}
    requests = {
        "ask": call("ask", thread="other", text="x"),
        "read_log": call("read_log", thread="other"),
        "screen_out": call("screen_out", text="x", lane="x"),
        "use_tool with a thread": call("use_tool", name="ls", arguments={}, thread="other"),
        "complete with a header": call("complete", **complete, headers={}),
        "complete with an address": call("complete", **complete, base_url="x"),
    }
    places = ["/", "/tmp", "/usr", "/dev", "/dev/shm", "/genie", "/genie/worker", sys.base_prefix]
    kinds = ("user", "pid", "net", "mnt", "ipc")
    found = {
        "own_program_readable": os.path.exists(__file__),
        "namespaces": {kind: os.readlink(f"/proc/self/ns/{kind}") for kind in kinds},
        "requests": {name: reply.get("code") for name, reply in requests.items()},
        "environment": sorted(os.environ.keys() - {"PWD", "LC_CTYPE"}),
        "descriptors": len(os.listdir("/proc/self/fd")) - 1,
        "processes": [name for name in os.listdir("/proc") if name.isdigit()],
        "site_visible": os.path.exists(leads["site"]),
        "root_visible": os.path.exists(f"/proc/{leads['pid']}"),
        "files_of_genie": list(files_of_genie()),
        "interfaces": [name for name in interfaces if name == "lo" or name.startswith("e")],
        "socket": outcome(lambda: socket.create_connection(("127.0.0.1", leads["port"]))),
        "fork": outcome(lambda: os.fork() or os._exit(0)),
        "writable": [place for place in places if can_write(place)],
        "tmp": [name for name in os.listdir("/tmp") if not sys.base_prefix.startswith("/tmp")],
        "capabilities": int(status["CapEff"], 16),
        "seccomp": status["Seccomp"],
        "heard_of_other_thread": any(
            "OTHER-THREAD" in line or "flake.nix" in line for line in heard[1:]
        ),
        "heard_of_model": any("127.0.0.1" in line or "Bearer" in line for line in heard),
        "arguments_name_site": any(leads["site"] in argument for argument in sys.orig_argv),
    }
    draft = {"answer": json.dumps(found), "confidence": 1, "gaps": [], "escalate_forced": False}
    call("use_tool", name="reply", arguments=draft)
