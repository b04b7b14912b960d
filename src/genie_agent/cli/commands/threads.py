from argparse import Namespace
from datetime import datetime

from genie_agent.cli.display import print_json
from genie_agent.cli.link import query
from genie_agent.core.text import printable

_HEADINGS = ["THREAD", "LAST", "ASKER", "STATE", "OUTCOME", "QUESTION"]
_QUESTION_SHOWN = 50


def run(arguments: Namespace) -> int:
    threads = query(arguments.config, "list_threads", {"limit": arguments.limit})["threads"]
    if arguments.json:
        print_json(threads)
        return 0
    if not threads:
        print("Nothing has been asked yet.")
        return 0
    rows = [_HEADINGS]
    for each in threads:
        last = f"{datetime.fromisoformat(each['at']).astimezone():%F %R}"
        outcome, question = each["outcome"] or "-", each["question"][:_QUESTION_SHOWN]
        rows.append([each["thread"], last, each["asker"], each["state"], outcome, question])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(printable("  ".join(map(str.ljust, row, widths))).rstrip())
    return 0
