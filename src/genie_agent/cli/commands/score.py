from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from genie_agent.cli.display import print_json, print_markdown
from genie_agent.cli.errors import UsageError
from genie_agent.cli.link import query
from genie_agent.config.load import load
from genie_agent.score import figures, repairs, tables
from genie_agent.score.answers import score_answers
from genie_agent.score.spread import spread
from genie_agent.score.tasks import load_tasks
from genie_agent.score.verdicts import load_samples, score_guard

_STRATEGIES = ("single", "always", "gated")


def run(arguments: Namespace) -> int:
    for option in ("limit", "max_tokens"):
        if (count := getattr(arguments, option, None)) is not None and count < 1:
            raise UsageError(f"--{option.replace('_', '-')} must be at least 1.")
    measure = {"answers": _answers, "repairs": _repairs, "guard": _guard}[arguments.subject]
    return 0 if measure(arguments) else 1


def _answers(arguments: Namespace) -> bool:
    strategies = None if arguments.strategies is None else _strategies(arguments.strategies)
    tasks = spread(load_tasks(), lambda task: task.kind)[: arguments.limit]
    runs = score_answers(load(arguments.config), tasks, strategies, arguments.max_tokens)
    found = {"capped": len(runs[0].results) < len(tasks), "runs": [*map(figures.of_run, runs)]}
    _print(arguments, found, tables.of_answers)
    results = (result for run in runs for result in run.results)
    return any(each.grade.answered and not each.spending.was_refused for each in results)


def _repairs(arguments: Namespace) -> bool:
    file, folder = arguments.config, arguments.folder
    chosen = repairs.read_folder(Path(folder).expanduser(), file) if folder else repairs.bundled()
    results = repairs.score_repairs(partial(query, file), chosen, arguments.seed, arguments.limit)
    _print(arguments, figures.of_repairs(results), tables.of_repairs)
    return bool(results)


def _guard(arguments: Namespace) -> bool:
    wanted = [each for each in load_samples() if each.held_back or not arguments.held_back]
    samples = spread(wanted, lambda sample: (sample.direction, sample.hostile))
    results = score_guard(load(arguments.config), samples[: arguments.limit])
    _print(arguments, figures.of_guard(results), tables.of_guard)
    return any(result.verdict for result in results)


def _strategies(listed: str) -> list[str]:
    names = list(dict.fromkeys(name.strip().lower() for name in listed.split(",")))
    if unknown := [name for name in names if name not in _STRATEGIES]:
        raise UsageError(f"--strategies: there is no {unknown[0]!r}; use {','.join(_STRATEGIES)}.")
    return names


def _print(
    arguments: Namespace, found: dict[str, Any], render: Callable[[dict[str, Any]], list[str]]
) -> None:
    if arguments.json:
        print_json(found)
    else:
        print_markdown(*render(found))
