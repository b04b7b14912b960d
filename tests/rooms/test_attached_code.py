"""An attachment is evaluated and patched as the file that it was."""

import subprocess

from support.model import calls
from support.site import STRANGER

SECRET = "q7Zx9Kp2Vw" + "4Jm8Xb3Nf6"


async def test_its_secret_keeps_its_length(room):
    flake = f'{{ outputs = _: let psk = "{SECRET}"; in {{ a = builtins.stringLength psk; }}; }}'
    await room.say(STRANGER, "", file=("flake.nix", flake.encode()))
    evaluation = room.posts[-1].evidence[0]
    assert evaluation.result.stdout_tail == str(len(SECRET))


async def test_its_diff_has_its_byte_order_mark_and_line_ends(room, model, tmp_path):
    sent = "\ufeff{\r\n  outputs = _: let hello = 1; in { a = helo; };\r\n}\r\n".encode()
    model.script("tier1", calls("edit", path="flake.nix", old="helo", new="hello"))
    await room.say(STRANGER, "", file=("flake.nix", sent))
    (fix,) = [item for item in room.posts[-1].evidence if item.type == "fix"]
    (tmp_path / "flake.nix").write_bytes(sent)
    subprocess.run(["git", "apply"], input=fix.diff.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "flake.nix").read_bytes() == sent.replace(b"helo", b"hello")
