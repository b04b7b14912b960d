from argparse import Namespace
from pathlib import Path

from genie_agent.cli.errors import CommandFailed
from genie_agent.config import locate
from genie_agent.config.load import load
from genie_agent.config.schema import Config
from genie_agent.deploy import units


def run(arguments: Namespace) -> int:
    if arguments.config:
        config = load(arguments.config, elsewhere=True)
    else:
        folders = {"state_dir": locate.SYSTEM_STATE, "runtime_dir": locate.SYSTEM_RUNTIME}
        config = Config.model_validate({"user": "genie-agent", **folders})
    try:
        rendered = units.render_exactly(config) if arguments.exact else units.render(config)
        units.write(rendered, Path(arguments.folder))
    except OSError as error:
        raise CommandFailed(f"cannot write {error.filename}: {error.strerror}.") from None
    return 0
