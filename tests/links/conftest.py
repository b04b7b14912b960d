import tomllib
from argparse import Namespace

import pytest

from genie_agent.cli.commands import link


@pytest.fixture
def new_link(tmp_path_factory, capsys):
    """Runs `genie link`, and gives the `links` tables that it printed: root's, and the other's."""

    def make(name, remote, root=None):
        folder = tmp_path_factory.mktemp("keys")
        link.run(Namespace(name=name, folder=folder, remote=remote, root=root))
        printed = capsys.readouterr().out.split("# On the host")[1:]
        tables = [tomllib.loads(f"#{text}")["links"] for text in printed]
        for table in tables:
            table[name]["key_file"] = str(folder / table[name]["key_file"])
        return tables

    return make
