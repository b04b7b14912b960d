import sys
from argparse import Namespace

from genie_agent.core.redactor import Redactor


def run(arguments: Namespace) -> int:
    sys.stdout.buffer.write(_redactor(arguments.config).mark_file(sys.stdin.buffer.read()))
    return 0


def _redactor(file: str | None) -> Redactor:
    if file is None:
        return Redactor()
    from genie_agent.config.credentials import readable_redactor
    from genie_agent.config.load import load

    return readable_redactor(load(file))
