"""Tasks of about 600 kB each, in which Nix stops at the first of two faults that lie far apart."""

from collections.abc import Callable
from typing import Any

_FILES = 120
_ENTRIES = 48
_FAULTY_FILES = (17, 94)
_FLAKE = """{
  outputs = { self }:
    let
      read = name: builtins.attrValues (import (./FOLDER + "/${name}"));
      all = builtins.concatMap read (builtins.attrNames (builtins.readDir ./FOLDER));
    in
    {
      total = builtins.foldl' (sum: entry: sum + SUMMAND) 0 all;
    };
}
"""


def generate() -> list[dict[str, Any]]:
    return [
        _task(
            "racks",
            "The total memory of our fleet no longer evaluates. Please fix every cause.",
            lambda n: (
                f'host{n} = {{ memory = {n}; domain = "node{n}.example.org"; '
                'system = "x86_64-linux"; monitored = true; };'
            ),
            summand="entry.memory",
            fault=("memory = {};", "memroy = {};"),
            error="attribute 'memory' missing",
        ),
        _task(
            "teams",
            "Summing the disk quotas fails since the last import of accounts. Can you fix it all?",
            lambda n: (
                f'user{n} = {{ quota = {n}; home = "/home/user{n}"; shell = "/bin/bash"; '
                'groups = [ "users" "audio" ]; };'
            ),
            summand="entry.quota",
            fault=("quota = {};", 'quota = "{}";'),
            error="cannot add a string to an integer",
        ),
        _task(
            "mirrors",
            "The download size of our pinned sources fails to evaluate. There may be more faults.",
            lambda n: (
                f'source{n} = {{ parts = [ {n} ]; url = "https://example.org/source{n}.tar.gz"; '
                'license = "Apache-2.0"; };'
            ),
            summand="builtins.foldl' builtins.add 0 entry.parts",
            fault=("parts = [ {} ];", "parts = {};"),
            error="a list",
        ),
    ]


def _task(
    folder: str,
    question: str,
    entry: Callable[[int], str],
    *,
    summand: str,
    fault: tuple[str, str],
    error: str,
) -> dict[str, Any]:
    """Entry number n adds n to the total. `fault` is the right text and the wrong one."""
    files = {"flake.nix": _FLAKE.replace("FOLDER", folder).replace("SUMMAND", summand)}
    fix = []
    for index in range(_FILES):
        path, numbers = f"{folder}/{index:03}.nix", range(index * _ENTRIES, (index + 1) * _ENTRIES)
        files[path] = "{\n" + "".join(f"  {entry(number)}\n" for number in numbers) + "}\n"
        if index in _FAULTY_FILES:
            right, wrong = (text.format(numbers[index % _ENTRIES]) for text in fault)
            files[path] = files[path].replace(right, wrong)
            fix.append({"path": path, "old": wrong, "new": right})
    return {
        "name": f"many-{folder}",
        "kind": "large",
        "question": question,
        "attribute": "total",
        "files": files,
        "error": error,
        "fix": fix,
        "value": sum(range(_FILES * _ENTRIES)),
    }
