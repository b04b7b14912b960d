import os
import shutil
import sysconfig
from pathlib import Path

import pytest

from genie_agent.sandbox import capture, store
from genie_agent.sandbox.host import probe
from genie_agent.sandbox.jail import Limits
from genie_agent.sandbox.system import PYTHON, find_program


async def run(program, *arguments):
    with (await probe()).jail(Limits(256 << 20, 1 << 20, 32)) as jail:
        finished = await capture.run(jail, [jail.program(program), *arguments], {}, timeout_s=30)
    assert finished.stderr == ""
    return finished.stdout


def script(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o755)
    return file


async def test_python_has_its_standard_library_and_nothing_beside_it():
    installed = sysconfig.get_path("purelib", vars={"base": sysconfig.get_config_var("base")})
    absent = ["/etc", "/usr/share", "/proc/self/mountinfo", shutil.which("git"), pytest.__file__]
    code = f"""
import bz2, ctypes, glob, hashlib, lzma, os, sqlite3, ssl, zlib
print([*filter(os.path.exists, {absent}), *glob.glob("{installed}/*")])"""
    assert await run(PYTHON, "-ISc", code) == "[]\n"


@pytest.mark.parametrize("interpreter", ["/bin/sh", "/usr/bin/env sh"])
async def test_a_wrapper_has_its_interpreter_and_the_program_that_it_names(tmp_path, interpreter):
    wrapper = script(tmp_path / "wrapper", f'#!{interpreter}\nexec {shutil.which("seq")} "$@"\n')
    assert await run(wrapper, "2") == "1\n2\n"


async def test_a_program_that_was_replaced_gets_what_it_needs_now(tmp_path):
    for name, output in (("seq", "1\n"), ("basename", "1\n")):
        wrapper = script(tmp_path / "wrapper", f"#!/bin/sh\n{shutil.which(name)} 1\n")
        assert await run(wrapper) == output


async def test_a_program_in_the_store_has_its_closure_and_no_more(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "STORE", tmp_path)
    program, library, linked, _ = paths = [tmp_path / f"{x * 32}-it" for x in "abcd"]
    script(program / "bin/it", f"\0/nix/store/{library.name}/lib\0/nix/store/{'e' * 32}-gone")
    script(library / "empty", "")
    (library / "link").symlink_to(f"/nix/store/{linked.name}")
    script(linked, f"/nix/store/{program.name}")
    script(paths[3], f"/nix/store/{program.name}")
    assert store.closure(program / "bin/it") == {program, library, linked}


@pytest.mark.parametrize(
    ("version", "is_used"),
    [
        ("nix (Nix) 2.8.0", False),
        ("nix (Nix) 2.18.1", True),
        ("nix (Lix, like Nix) 2.91.1", True),
        ("nix (Determinate Nix 3.8.0) 2.30.1", True),
        (None, False),
    ],
)
def test_genies_own_nix_stands_in_for_an_old_or_missing_one(
    tmp_path, monkeypatch, version, is_used
):
    own, system = script(tmp_path / "own/bin/nix", ""), tmp_path / "system/nix"
    if version:
        script(system, f"#!/bin/sh\necho '{version}'\n")
    monkeypatch.setenv("GENIE_OWN_NIX", str(tmp_path / "own"))
    monkeypatch.setenv("PATH", os.fspath(system.parent))
    assert find_program("nix") == Path(system if is_used else own)
