import os
import shlex
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from genie_agent.cli.display import print_json
from genie_agent.cli.errors import CommandFailed
from genie_agent.cli.link import Link
from genie_agent.cli.snapshot import pack_documents

_READERS = {"public": "Every thread", "trusted": "Only trusted threads"}


def run(arguments: Namespace) -> int:
    with Link(arguments.config) as link:
        _ACTIONS[arguments.action](link, arguments)
    return 0


def _list(link: Link, arguments: Namespace) -> None:
    listed = link.call("list_notes", {})
    if arguments.json:
        print_json(listed)
        return
    row = "{id:>7}  {state:<9}  {scope:<7}  {outcome:<9}  {thread:<12}  {title}"
    if listed["notes"]:
        print(row.format_map({name: name.upper() for name in listed["notes"][0]}))
        print(*map(row.format_map, listed["notes"]), sep="\n")
    else:
        print("Nothing has been learned yet. An answer that gets a ✅ becomes a candidate.")
    print(f"\n{'NOTES':>7}  {'SCOPE':<7}  BANK")
    print(*map("{notes:>7,}  {scope:<7}  {name}".format_map, listed["banks"]), sep="\n")


def _show(link: Link, arguments: Namespace) -> None:
    # Not rendered: the owner must see all that they approve, comments included.
    print(link.call("show_note", {"id": arguments.id})["text"].rstrip())


def _edit(link: Link, arguments: Namespace) -> None:
    before = link.call("show_note", {"id": arguments.id})["text"]
    editor = os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="genie-") as folder:
        copy = Path(folder, f"{arguments.id}.md")
        copy.write_text(before, encoding="utf-8")
        try:
            subprocess.run([*shlex.split(editor), copy], check=True)
            after = copy.read_text(encoding="utf-8-sig")
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise CommandFailed(f"the note is unchanged: $EDITOR ({editor}): {error}") from None
    if after != before:
        link.call("edit_note", {"id": arguments.id, "text": after})
    print("Saved." if after != before else "Unchanged.")


def _approve(link: Link, arguments: Namespace) -> None:
    scope = link.call("approve_note", {"id": arguments.id, "scope": arguments.scope})["note"][
        "scope"
    ]
    if arguments.scope not in (None, scope):
        print("genie: its thread is or was trusted, so it cannot be public.", file=sys.stderr)
    print(f"Approved. {_READERS[scope]} can recall it.")


def _reject(link: Link, arguments: Namespace) -> None:
    link.call("reject_note", {"id": arguments.id})
    print("Removed.")


def _add(link: Link, arguments: Namespace) -> None:
    source = pack_documents(arguments.source, arguments.config)
    request = {"source": source, "name": arguments.name, "scope": arguments.scope}
    bank = link.call("add_documents", request)["bank"]
    print(f"Sections in {bank['name']}: {bank['notes']:,}.", end=" ")
    print(f"{_READERS[bank['scope']]} can recall them.")


def _remove(link: Link, arguments: Namespace) -> None:
    link.call("remove_documents", {"name": arguments.name.removeprefix("docs/")})
    print("Removed.")


_ACTIONS = {
    "list": _list,
    "show": _show,
    "edit": _edit,
    "approve": _approve,
    "reject": _reject,
    "add": _add,
    "remove": _remove,
}
