"""Recall among 50,000 notes, beside its 10 ms target, and what indexing them does to the loop."""

import ast
import asyncio
import json
import random
import re
import statistics
import sysconfig
import tempfile
import time
from pathlib import Path

from report import Row

from genie_agent.root.knowledge import note_folders
from genie_agent.root.knowledge.library import Library
from genie_agent.root.knowledge.note_files import BUNDLED

NOTES = 50_000
TARGET_MS = 10
PASSES = 3
QUESTIONS = Path(__file__).parents[2] / "tests" / "notes"
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def sentences(text):
    return [each for each in re.split(r"(?<=\.) ", " ".join(text.split())) if 30 < len(each) < 300]


def python_prose():
    """By module: real technical writing that every machine has."""
    top = Path(sysconfig.get_path("stdlib"))
    for file in sorted([*top.glob("*.py"), *top.glob("*/*.py")]):
        if file.parent.name not in ("test", "site-packages"):
            nodes = (n for n in ast.walk(ast.parse(file.read_bytes())) if isinstance(n, DOCUMENTED))
            if len(found := sentences(" ".join(ast.get_docstring(n) or "" for n in nodes))) > 10:
                yield found


def corpus():
    """Each note has three sentences on Nix, four on something else, and a name of its own."""
    nix = [sentences(file.read_text()) for file in sorted(BUNDLED.glob("*.md"))]
    other, draw = list(python_prose()), random.Random(0)
    for number in range(NOTES):
        said = draw.choices(draw.choice(nix), k=3) + draw.choices(draw.choice(other), k=4)
        draw.shuffle(said)
        text = f"{said[0]} It is in pkg{number}.\n\n{' '.join(said[1:])}"
        yield json.dumps([f"{number}.md", " ".join(said[1].split()[:6]), text]) + "\n"


async def longest_stall_ms(work):
    longest = 0
    while not work.done():
        started = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - started)
    return longest * 1000


def search_ms(library, text):
    """CPU time, since other programs share the machine."""
    started = time.thread_time()
    library.search(text, library.scopes)
    return (time.thread_time() - started) * 1000


async def _measure(state):
    def start():
        started = time.perf_counter()
        return Library({}, state), (time.perf_counter() - started) * 1000

    bundled, _ = start()
    note_folders.write(bundled.folders.documents("large", "public"), "".join(corpus()))
    (library, start_ms), began = start(), time.perf_counter()
    stall_ms = await longest_stall_ms(asyncio.create_task(library.indexed()))
    indexing_ms = (time.perf_counter() - began) * 1000
    assert library.size_of("docs/large") == NOTES
    lines = [line for file in QUESTIONS.glob("*.tsv") for line in file.read_text().splitlines()]
    passes = [[search_ms(library, line.split("\t")[1]) for line in lines] for _ in range(PASSES)]
    times = list(map(statistics.median, zip(*passes, strict=True)))
    name = f"CPU for a search of {NOTES:,} notes: {{}} of {len(times)} questions"
    return [
        Row(name.format("median"), statistics.median(times), TARGET_MS, "ms", 1),
        Row(name.format("worst"), max(times), TARGET_MS, "ms", 1),
        Row("Opening the library with them", start_ms, None, "ms"),
        Row("Indexing them in the background", indexing_ms, None, "ms"),
        Row("Root's longest stall meanwhile", stall_ms, None, "ms"),
    ]


def measure():
    with tempfile.TemporaryDirectory() as state:
        return asyncio.run(_measure(Path(state)))
