import base64

import pytest

from genie_agent.cli.errors import CommandFailed
from genie_agent.cli.writing import write_back


def sent(**files):
    return [
        {"path": name, "base64": base64.b64encode(data).decode()} for name, data in files.items()
    ]


def test_no_file_is_written_if_one_has_changed_meanwhile(tmp_path):
    (tmp_path / "a").write_text("1")
    (tmp_path / "b").write_text("newer")
    with pytest.raises(CommandFailed, match="b has changed"):
        write_back(tmp_path, sent(a=b"1", b=b"1"), {"a": ["1", "2"], "b": ["1", "2"]})
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": "1", "b": "newer"}


def test_bytes_that_are_not_utf_8_are_kept(tmp_path):
    (tmp_path / "a").write_bytes(real := b"# caf\xe9\nTrue\n")
    write_back(tmp_path, sent(a=real), {"a": ["# caf\ufffd\nTrue\n", "# caf\ufffd\ntrue\n"]})
    assert (tmp_path / "a").read_bytes() == b"# caf\xe9\ntrue\n"
