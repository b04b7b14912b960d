"""The redactor's throughput against the same patterns in Node."""

import base64
import json
import random
import string
import subprocess
import textwrap
import timeit
from pathlib import Path

import pi
from report import Row

from genie_agent.core.redactor import Redactor
from genie_agent.core.secret_patterns import RULES

install = pi.install

ROUNDS = 15
# The two take turns, since a shared host is slower at some times than at others.
TURNS = 7
MESSAGES = 500
MESSAGE_LENGTH = 2000
SHARE_WITH_SECRET = 0.1

ORDINARY = (
    "After updating my flake inputs the rebuild fails, and I can't see which module is at fault.\n",
    "I moved the password into sops, but the service says that the token is missing. Any idea?\n",
    "error: attribute '{word}' missing\n"
    "       at /nix/store/{store}-source/hosts/{word}/default.nix:41:7:\n"
    "           40|     enable = true;\n"
    "           41|     package = pkgs.{word};\n"
    "             |               ^\n",
    "       while evaluating the option `services.{word}.settings':\n",
    "services.{word} = {{\n  enable = true;\n  settings.port = 8080;\n"
    '  passwordFile = config.sops.secrets."{word}/password".path;\n}};\n',
    '"locked": {{\n  "narHash": "sha256-{hash}",\n  "owner": "NixOS",\n  "repo": "nixpkgs",\n'
    '  "rev": "{rev}",\n  "type": "github"\n}},\n',
    "copying path '/nix/store/{store}-{word}-1.4.2' from 'https://cache.nixos.org'...\n",
    'nix.settings.trusted-public-keys = [ "{word}.example.org-1:{hash}" ];\n',
    "environment.systemPackages = with pkgs; [ git ripgrep {word} ];\n",
)


def _token(
    rng: random.Random, length: int, alphabet: str = string.ascii_letters + string.digits
) -> str:
    return "".join(rng.choices(alphabet, k=length))


def _base64(rng: random.Random, size: int) -> str:
    return base64.b64encode(rng.randbytes(size)).decode()


def _secret(rng: random.Random) -> str:
    armour = "-----{} OPENSSH PRIVATE KEY-----\n"
    key_lines = textwrap.fill(_base64(rng, 260), 70)
    return rng.choice(
        [
            f"access-tokens = github.com=ghp_{_token(rng, 36)}\n",
            f'settings.password = "{_token(rng, 24)}";\n',
            f"Authorization: Bearer {_token(rng, 48)}\n",
            f"cache.example.org-1:{_base64(rng, 64)}\n",
            f"{armour.format('BEGIN')}{key_lines}\n{armour.format('END')}",
        ]
    )


def _message(rng: random.Random, with_secret: bool) -> str:
    parts = [_secret(rng)] if with_secret else []
    while sum(map(len, parts)) < MESSAGE_LENGTH:
        parts.append(
            rng.choice(ORDINARY).format(
                word=rng.choice(["nginx", "grafana", "postgresql", "forgejo", "restic"]),
                store=_token(rng, 32, "0123456789abcdfghijklmnpqrsvwxyz"),
                hash=_base64(rng, 32),
                rev=rng.randbytes(20).hex(),
            )
        )
    rng.shuffle(parts)
    return "".join(parts)


def _genie_speed(texts: list[str], secrets: list[str]) -> float:
    def one_round() -> float:
        redact = Redactor(secrets).redact  # A used one remembers its stand-ins.
        return timeit.timeit(lambda: list(map(redact, texts)), number=1)

    seconds = min(one_round() for _ in range(ROUNDS))
    return len("".join(texts).encode()) / 1e6 / seconds


def _node_speed(node: str, texts: list[str], secrets: list[str]) -> float:
    patterns = [rule.trigger + rule.rest for rule in RULES]
    job = json.dumps({"patterns": patterns, "secrets": secrets, "texts": texts, "rounds": ROUNDS})
    script = Path(__file__).with_suffix(".mjs")
    return float(subprocess.check_output([node, script], input=job, text=True))


def measure() -> list[Row]:
    """Each figure is the best of several rounds."""
    rng = random.Random(0)
    messages = [_message(rng, rng.random() < SHARE_WITH_SECRET) for _ in range(MESSAGES)]
    inputs = {
        "2 kB messages, a secret in one of ten": messages,
        "2 kB messages, a secret in each": [_message(rng, True) for _ in range(MESSAGES)],
        "1 MB, a secret in each 20 kB": ["".join(messages)],
    }
    known = [_token(rng, 48), rng.randbytes(32).hex(), _base64(rng, 30)]
    rows = []
    for name, texts in inputs.items():
        turns = [
            (_genie_speed(texts, known), _node_speed(pi.node(), texts, known)) for _ in range(TURNS)
        ]
        speeds = map(max, zip(*turns, strict=True))
        rows.append(Row(name, *(1000 / s for s in speeds), "ms/MB", 1 / 2))
    return rows
