import signal
from argparse import Namespace

from genie_agent.cli.errors import CommandFailed
from genie_agent.cli.supervisor import supervise
from genie_agent.config.load import load
from genie_agent.daemon.lock import AlreadyRunning


def run(arguments: Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with supervise(load(arguments.config)) as supervisor:
            signal.signal(signal.SIGHUP, lambda _number, _frame: supervisor.reload())
            supervisor.check(wait_s=None)
    except AlreadyRunning as error:
        raise CommandFailed(error) from None
    except KeyboardInterrupt:
        pass
    return 0
