"""Scores the repair rules, with no model. A fix is true if it gives the sound derivation back."""

import itertools
import random
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genie_agent.cli.errors import UsageError
from genie_agent.cli.snapshot import pack_flake
from genie_agent.score.breakage import faults
from genie_agent.score.snapshots import Flake, flake_of, nix_texts, with_diff, with_texts
from genie_agent.score.tasks import load_tasks

Call = Callable[[str, dict[str, Any]], dict[str, Any]]


@dataclass(frozen=True)
class Configuration:
    name: str
    sound: Flake
    # Without one, faults are generated.
    broken: Flake | None = None


@dataclass(frozen=True)
class Trial:
    configuration: Configuration
    kind: str
    place: str
    broken: Flake


@dataclass(frozen=True)
class Result:
    configuration: str
    kind: str
    place: str
    verified: bool
    fixed: bool
    # No patch was certain, but a true one was among the choices.
    offered: bool
    seconds: float


def bundled() -> list[Configuration]:
    return [Configuration(x.name, flake_of(x.mended, x.attribute)) for x in load_tasks()]


def read_folder(top: Path, config_file: str | None) -> list[Configuration]:
    """Each folder in it is a sound configuration, or holds a `broken` and a `fixed` one."""
    folders = sorted(each for each in top.glob("[!.]*") if each.is_dir())
    if not folders:
        raise UsageError(f"{top} must hold one folder for each configuration.")

    def read(folder: Path) -> Configuration:
        named = folder / "target"
        target = named.read_text("utf-8-sig").strip() if named.is_file() else ""
        target = target if target.startswith("#") else f"/{target}"
        if not (folder / "broken").is_dir():
            return Configuration(folder.name, pack_flake(f"path:{folder}{target}", config_file))
        pair = (pack_flake(f"path:{folder / x}{target}", config_file) for x in ("fixed", "broken"))
        sound, broken = pair
        # A derivation may hold its folder's name.
        broken["source"]["name"] = sound["source"]["name"]
        return Configuration(folder.name, sound, broken)

    return [read(folder) for folder in folders]


def score_repairs(
    call: Call, configurations: list[Configuration], seed: int, limit: int | None
) -> list[Result]:
    chance = random.Random(seed)
    rows = itertools.zip_longest(*(_trials(each, chance) for each in configurations))
    trials = filter(None, itertools.chain.from_iterable(rows))
    return list(itertools.islice(_results(call, trials), limit))


def _trials(configuration: Configuration, chance: random.Random) -> list[Trial]:
    if configuration.broken:
        return [Trial(configuration, "given", "", configuration.broken)]
    sound = configuration.sound
    return [
        Trial(configuration, x.kind, f"{x.path}:{x.line}", with_texts(sound, {x.path: x.text}))
        for x in faults(nix_texts(sound), chance)
    ]


def _results(call: Call, trials: Iterable[Trial]) -> Iterator[Result]:
    def value_of(flake: Flake) -> str | None:
        evaluated = call("evaluate", {"flake": flake})
        return None if evaluated["exit"] else str(evaluated["stdout_tail"])

    wanted: dict[str, str | None] = {}
    for trial in trials:
        name = trial.configuration.name
        if name not in wanted:
            wanted[name] = value_of(trial.configuration.sound)
            if wanted[name] is None:
                print(f"{name}: left out, as it does not evaluate", file=sys.stderr)
        if wanted[name] is None:
            continue
        started = time.monotonic()
        repair = call("fix", {"flake": trial.broken})
        seconds = round(time.monotonic() - started, 2)
        if repair["outcome"] == "sound" and not trial.configuration.broken:
            continue  # Nix does not notice this slip.
        if repair["outcome"] == "verified" and not (repair["diff"] or trial.configuration.broken):
            continue  # It renamed the output that is asked for, so the files are sound.
        verified = repair["outcome"] == "verified"
        diffs = [repair["diff"]] if verified else [each["diff"] for each in repair["choices"]]
        patched = filter(None, (with_diff(trial.broken, diff) for diff in diffs))
        is_true = any(value_of(flake) == wanted[name] for flake in patched)
        fixed, offered = is_true and verified, is_true and not verified
        words = "fixed" if fixed else "FALSELY verified" if verified else "not fixed"
        words = "among the choices" if offered else words
        print(f"{name}, {trial.kind} {trial.place}: {words}", file=sys.stderr)
        yield Result(name, trial.kind, trial.place, verified, fixed, offered, seconds)
