import contextlib
import sys
from argparse import Namespace
from typing import Any

from genie_agent.cli.display import print_diff, print_json
from genie_agent.cli.errors import CommandFailed, UsageError
from genie_agent.cli.link import call_if_running
from genie_agent.cli.snapshot import pack_flake, top_of

_MOST_TRACKED = 8


def run(arguments: Namespace) -> int:
    tracked: dict[str, str] = {}
    while True:
        flake = pack_flake(arguments.flake, arguments.config, as_if_tracked=tracked)
        if arguments.write and isinstance(flake["source"], str):
            raise UsageError("--write needs local files. Clone the repository first.")
        fixed = _ask(arguments.config, {"flake": flake, "done": list(tracked.values())})
        if not fixed["untracked"] or len(tracked) >= _MOST_TRACKED:
            break
        # Only this side has the file, so it shows what `git add` would do by sending it along.
        tracked[fixed["untracked"]] = fixed["tracking"]
    outcome = fixed["outcome"]
    if arguments.json:
        print_json({key: fixed[key] for key in ("outcome", "cause", "diff", "choices")})
    else:
        _show(fixed)
    if arguments.write and outcome == "verified" and fixed["files"]:
        from genie_agent.cli import writing

        top = top_of(arguments.flake, flake["source"])
        writing.write_back(top, flake["source"]["files"], fixed["files"])
        _say(f"Wrote {', '.join(fixed['files'])}.")
    elif arguments.write and outcome == "verified":
        _say("No file needs changing. Run the command yourself.")
    elif arguments.write and outcome != "sound":
        _say("No file was changed.")
    return 0 if outcome in ("sound", "verified") else 1


def _ask(config: str | None, body: dict[str, Any]) -> dict[str, Any]:
    _progress("Evaluating")
    try:
        with contextlib.suppress(CommandFailed):  # It is for anyone, not only for the operator.
            if (reply := call_if_running(config, "fix", body)) is not None:
                return reply
        # structlog would import all of it, which takes a quarter of the start.
        sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
        from genie_agent.cli import offline

        return offline.answer(config, "fix", body, _progress)
    finally:
        _progress("")


def _show(fixed: dict[str, Any]) -> None:
    _say(fixed["cause"])
    print_diff(fixed["diff"])
    for number, choice in enumerate(fixed["choices"], 1):
        _say(f"\nChoice {number}:\n{choice['cause']}")
        print_diff(choice["diff"])
    for line in [fixed["label"], *fixed["remarks"]]:
        _say(line)


def _say(markdown: str) -> None:
    lines = [line for line in markdown.split("\n") if not line.startswith("```")]
    if markdown:
        print("\n".join(lines), file=sys.stderr, flush=True)


def _progress(words: str) -> None:
    if sys.stderr.isatty():
        shown = "".join(filter(str.isprintable, words))[:76]
        print(f"\r\x1b[K{shown}{'…' * bool(shown)}", end="", file=sys.stderr, flush=True)
