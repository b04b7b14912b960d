"""The pi coding agent as a peer: one unjailed process for each thread."""

import json
import os
import shutil
import subprocess
import sys

from report import CACHE

OWN_NODE = CACHE / "node/bin/node"
PROGRAM = CACHE / "pi/node_modules/.bin/pi"
FLAGS = (
    "--mode rpc --provider mock --model mock --no-extensions --no-skills --no-prompt-templates "
    "--no-themes --no-context-files"
)


def node():
    return str(OWN_NODE) if OWN_NODE.exists() else shutil.which("node")


def install():
    version = node() and subprocess.check_output([node(), "--version"], text=True)
    if not version or int(version[1:].split(".")[0]) < 24:
        if not shutil.which("micromamba"):
            sys.exit("The benchmark needs Node 24 or newer on PATH, or micromamba to install it.")
        create = ["micromamba", "create", "-yq", "-p", CACHE / "node", "-c", "conda-forge"]
        subprocess.run([*create, "nodejs=24"], check=True)
    if not PROGRAM.exists():
        env = os.environ | {"PATH": f"{os.path.dirname(node())}:{os.environ['PATH']}"}
        command = ["npm", "install", "--silent", "--prefix", CACHE / "pi"]
        subprocess.run([*command, "@earendil-works/pi-coding-agent@1.11"], env=env, check=True)


def start_and_ask(home, model_url, question):
    """Returns the live process once it has answered."""
    provider = {"baseUrl": model_url, "api": "openai-completions", "apiKey": "dummy"}
    settings = home / ".pi/agent/models.json"
    if not settings.exists():
        settings.parent.mkdir(parents=True)
        models = {"providers": {"mock": provider | {"models": [{"id": "mock"}]}}}
        settings.write_text(json.dumps(models))
    env = {"HOME": str(home), "PI_OFFLINE": "1", "NODE_COMPILE_CACHE": str(home / "compiled")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([node(), PROGRAM, *FLAGS.split()], env=env, cwd=home, **pipes)
    print(json.dumps({"type": "prompt", "message": question}), file=process.stdin, flush=True)
    answered = False
    for line in process.stdout:
        answered |= '"stopReason":"stop"' in line
        if json.loads(line)["type"] == "agent_settled":
            break
    assert answered, "pi gave no answer"
    return process
