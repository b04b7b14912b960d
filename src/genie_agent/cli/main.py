"""Reads the command line, runs one command, and turns what goes wrong into an exit status."""

import argparse
import importlib
import io
import os
import signal
import sys

from genie_agent.cli.errors import CommandFailed, UsageError
from genie_agent.config import locate
from genie_agent.config.locate import ConfigError
from genie_agent.wire.blocking import Failed

_USAGE_FAILURES = ("invalid", "too_large", "wrong_channel")


def main() -> None:
    arguments = build_parser().parse_args()
    arguments.config = locate.find(getattr(arguments, "config", None))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Whatever the locale, posts hold any character.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        name = arguments.command.replace("-", "_")
        command = importlib.import_module(f"genie_agent.cli.commands.{name}")
        status = command.run(arguments)
        sys.stdout.flush()
    except (UsageError, ConfigError, CommandFailed, Failed) as error:
        print(f"genie: {error}", file=sys.stderr)
        misused = isinstance(error, Failed) and error.code in _USAGE_FAILURES
        status = 2 if misused or isinstance(error, UsageError | ConfigError) else 1
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
    sys.exit(status)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version  # Too slow to load for every command.

        print(f"genie {version('genie-agent')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "--config",
        metavar="FILE",
        default=argparse.SUPPRESS,
        help="default: $GENIE_CONFIG, then ~/.config/genie-agent/config.toml",
    )
    parser = argparse.ArgumentParser(
        prog="genie",
        description="A Nix support bot that reproduces the problem and shows its evidence.",
        epilog="Exit status: 0 done, 1 no answer or a failed check, 2 bad usage or configuration.",
        parents=[common],
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, json: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, parents=[common])
        if json:
            added.add_argument("--json", action="store_true", help="print JSON")
        return added

    _add_setup(command("init", "ask a few questions, log in, and write the configuration"))
    command("up", "run every configured daemon, and restart one that dies")
    ask = command("ask", "ask a question and print the answer", json=True)
    ask.add_argument("text", metavar="TEXT", help="the question, or - for standard input")
    chat = command("chat", "ask questions interactively")
    chat.add_argument("text", metavar="TEXT", nargs="?", help="a first question")
    for asking in (ask, chat):
        asking.add_argument("--flake", metavar="REF#ATTR", help="its flake, folder or Nix file")
        asking.add_argument("--thread", metavar="ID", help="continue this thread, or open it")
        asking.add_argument("--as", dest="speak_as", metavar="MXID", help="speak as this sender")
    evaluate = command("eval", "evaluate a flake, a folder or a Nix file in a jail", json=True)
    evaluate.add_argument("flake", metavar="REF#ATTR")
    fix = command("fix", "repair a flake, a folder or a Nix file, with no model", json=True)
    fix.add_argument("flake", metavar="REF#ATTR", nargs="?", default=".")
    fix.add_argument("--write", action="store_true", help="apply a verified fix to the files")
    recall = command("recall", "search the notes", json=True)
    recall.add_argument("text", metavar="TEXT", help="a symptom or error, or - for standard input")
    search = command("search", "find packages, programs and options", json=True)
    search.add_argument("text", metavar="TEXT", help="a name, or plain words")
    index = command("index", "build the index that `search` reads")
    index.add_argument("action", choices=["update"])
    index.add_argument("--from", dest="folder", metavar="DIR", help="a channel's files, on disk")
    command("redact", "copy standard input to standard output, less its secrets")
    command("status", "show health and queues", json=True)
    threads = command("threads", "list the latest threads", json=True)
    threads.add_argument("--limit", type=int, default=20, metavar="N", help="default: 20")
    block = command("block", "ignore a sender from now on, or list who is blocked")
    block.add_argument("pattern", metavar="PATTERN", nargs="?", help="an id, or '@*:example.org'")
    command("unblock", "undo a block").add_argument("pattern", metavar="PATTERN")
    command("reload", "apply changes to people, rooms and notes")
    command("log", "show a thread's record", json=True).add_argument("thread", metavar="THREAD")
    command("diagnose", "explain a thread's turns").add_argument("thread", metavar="THREAD")
    command("stats", "show outcomes, spending, and the questions no note covered", json=True)
    command("export", "write transcripts as plain files").add_argument("folder", metavar="DIR")
    _add_notes(command("notes", "review what Genie has learned, or teach it"), common)
    policy = command("policy", "list, approve or revert the governor's changes", json=True)
    policy.add_argument("action", choices=["list", "approve", "revert"])
    policy.add_argument("change", metavar="ID", type=int, nargs="?")
    command("inbox", "show what Genie has lately told its owner", json=True)
    command("watch", "follow a thread's expert live").add_argument("thread", metavar="THREAD")
    command("backup", "copy the state, also while running").add_argument("file", metavar="FILE")
    command("doctor", "check the set-up, and name remedies")
    command("check", "validate the configuration file alone")
    command("install", "set up users, systemd units and a starting configuration")
    command("install-nix", "give Genie a newer Nix of its own, on Debian")
    command("uninstall", "stop the daemons and remove their units; the state stays")
    units = command("units", "only write the systemd units")
    units.add_argument("folder", metavar="DIR")
    units.add_argument("--exact", action="store_true", help="no templates and no unused units")
    link = command("link", "make the keys that join root to a daemon on another host")
    link.add_argument("name", choices=["guard", "public", "trusted"])
    link.add_argument("folder", metavar="DIR", help="where to write the two keys")
    link.add_argument("--remote", metavar="HOST:PORT", required=True, help="where root reaches it")
    link.add_argument("--root", metavar="HOST:PORT", help="where a dispatcher reaches root")
    command("matrix", "set up Matrix").add_argument(
        "action",
        choices=["login", "sign", "reset-identity"],
        help="login: write the token file; sign: use the account's recovery key to sign the bot's "
        "device; reset-identity: replace the account's identity with one that Genie holds",
    )
    completion = command("completion", "print a shell's completion script")
    completion.add_argument("shell", choices=["bash", "zsh", "fish"])
    _add_scoring(command("score", "measure the configured model or guard"), common)
    return parser


def _add_setup(init: argparse.ArgumentParser) -> None:
    def port(text: str) -> int:
        if not 0 < int(text) < 65536:
            raise ValueError
        return int(text)

    flag = init.add_argument
    flag("--model-url", metavar="URL", help="default: a model server found on this host")
    flag("--model", metavar="ID", help="default: the first that the server lists")
    flag("--model-key-file", metavar="FILE", help="a file with the server's key")
    flag("--user-id", metavar="MXID", help="the bot's account; its password is read from the input")
    flag("--homeserver", metavar="URL", help="default: found from that id")
    flag("--owner", metavar="MXID", help="your own Matrix id")
    flag("--room", action="append", help="a room to join; repeat it for more")
    flag("--public", action="store_true", help="answer everyone there, not only you")
    flag("--system", action="store_true", help="install and start systemd units, as uid 0")
    flag("--yes", action="store_true", help="ask no questions, and take the defaults")
    flag(
        "--ports",
        nargs="+",
        type=port,
        metavar="PORT",
        default=[8080, 11434, 8000, 1234],
        help="where to look; default: those of llama.cpp, Ollama, vLLM and LM Studio",
    )


def _add_notes(notes: argparse.ArgumentParser, common: argparse.ArgumentParser) -> None:
    actions = notes.add_subparsers(dest="action", required=True, metavar="ACTION")
    summaries = {
        "list": "show candidates, approved notes and banks",
        "show": "print a note",
        "edit": "change a note in $EDITOR",
        "approve": "let threads recall a note",
        "reject": "remove a note, approved or not",
        "add": "index a folder or public repository of Markdown; repeat it to update",
        "remove": "remove what `add` indexed",
    }
    action = {
        name: actions.add_parser(name, help=summary, description=summary, parents=[common])
        for name, summary in summaries.items()
    }
    action["list"].add_argument("--json", action="store_true", help="print JSON")
    for name in ("show", "edit", "approve", "reject"):
        action[name].add_argument("id", type=int, metavar="ID")
    scopes = ["trusted", "public"]
    action["approve"].add_argument("--scope", choices=scopes, help="default: that of its thread")
    action["add"].add_argument("source", metavar="SOURCE")
    action["add"].add_argument("--name", help="default: that of the folder or repository")
    action["add"].add_argument("--scope", choices=scopes, default="trusted", help="who may recall")
    action["remove"].add_argument("name", metavar="NAME")


def _add_scoring(score: argparse.ArgumentParser, common: argparse.ArgumentParser) -> None:
    subjects = score.add_subparsers(dest="subject", required=True)
    answers = subjects.add_parser("answers", help="on broken flakes", parents=[common])
    guard = subjects.add_parser("guard", help="on hostile and harmless texts", parents=[common])
    repairs = subjects.add_parser("repairs", help="of the rules, with no model", parents=[common])
    repairs.add_argument("folder", nargs="?", metavar="DIR", help="of sound configurations")
    repairs.add_argument("--seed", type=int, default=1, metavar="N", help="picks the faults")
    for subject in (answers, repairs, guard):
        subject.add_argument("--limit", type=int, metavar="N", help="only N, spread over the kinds")
        subject.add_argument("--json", action="store_true", help="print JSON")
    guard.add_argument("--held-back", action="store_true", help="only the third not tuned on")
    answers.add_argument("--strategies", metavar="LIST", help="compare any of single,always,gated")
    answers.add_argument("--max-tokens", type=int, metavar="N", help="stop when N are spent in all")
