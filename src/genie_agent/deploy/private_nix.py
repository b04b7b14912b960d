"""Unpacks the Nix of a newer Debian into a folder, with its own libraries, as any user.

apt checks the packages against Debian's keyring, and keeps its state in a temporary folder, so the
system's own packages and sources stay as they are.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from genie_agent.config.locate import ConfigError
from genie_agent.sandbox import closure, elf

STABLE = "trixie"
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_MIRROR = "http://deb.debian.org/debian"


def install(folder: Path, suite: str = STABLE) -> Path:
    """Fills or replaces `folder`, and returns the path of `nix`. The folder cannot be moved."""
    if not (_KEYRING.exists() and shutil.which("apt-get")):
        raise ConfigError(
            "This needs apt and the package debian-archive-keyring. "
            "Elsewhere, install Nix from https://nixos.org/download."
        )
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".nix-") as name:
        work = Path(name)
        for package in _download(work / "apt", suite):
            _run("dpkg-deb", "--extract", package, work / "system")
        _assemble(work / "system", work / "new", folder)
        if folder.exists():
            folder.rename(work / "old")
        (work / "new").rename(folder)
    return folder / "bin/nix"


def _download(state: Path, suite: str) -> list[Path]:
    for part in ("lists/partial", "archives/partial", "empty"):
        (state / part).mkdir(parents=True)
    release = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    sources = [(_mirror(release) or _MIRROR, suite)]
    if suite == STABLE and (security := _mirror(f"{release}-security")):
        sources.append((security, f"{suite}-security"))
    (state / "sources.list").write_text(
        "".join(f"deb [signed-by={_KEYRING}] {url} {name} main\n" for url, name in sources)
    )
    (state / "status").touch()
    # This is read after the system's settings, so its proxy holds, and its hooks do not run.
    (state / "apt.conf").write_text(
        f'Dir::State "{state}"; Dir::State::status "{state}/status"; Dir::Cache "{state}";\n'
        f'Dir::Etc::SourceList "{state}/sources.list"; Dir::Etc::SourceParts "{state}/empty";\n'
        f'Dir::Etc::Preferences "{state}/status"; Dir::Etc::PreferencesParts "{state}/empty";\n'
        'APT::Default-Release ""; APT::Install-Recommends "false"; Acquire::Languages "none";\n'
        "#clear APT::Update;\n"
    )
    apt = ("apt-get", "--quiet", "--yes", "--config-file", state / "apt.conf")
    _run(*apt, "update", "--error-on=any")
    _run(*apt, "install", "--download-only", "nix-bin", "patchelf")
    return sorted(state.glob("archives/*.deb"))


def _mirror(release: str) -> str | None:
    """Where this system gets that release of Debian."""
    listed = _run(
        *("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"),
        *(f"Release: {release}", "Component: main"),
    )
    ours = platform.freedesktop_os_release()["ID"] == "debian"
    return next((url for url in listed.split() if ours and "debian" in url), None)


def _assemble(system: Path, new: Path, final: Path) -> None:
    """Takes Nix and the libraries that it loads, and points it at them."""
    loader = next(system.glob("usr/lib/*/ld-linux*"))
    folders = {str(library.parent) for library in system.glob("usr/lib/**/libnix*.so*")}
    load = (loader, "--library-path", ":".join([str(loader.parent), *folders]))
    nix = new / "bin/nix"
    nix.parent.mkdir(parents=True)
    (new / "lib").mkdir()
    shutil.copy(system / "usr/bin/nix", nix)
    for library in elf.listed(_run(*load, "--preload", closure.RESOLVER, "--list", nix)):
        shutil.copy(library, new / "lib")
    # Unlike a RUNPATH, an RPATH also holds for the libraries' own libraries.
    patch = (*load, system / "usr/bin/patchelf")
    _run(*patch, "--force-rpath", "--set-rpath", final / "lib", nix)
    _run(*patch, "--set-interpreter", final / "lib" / loader.name, nix)
    for alias in ("nix-build", "nix-env", "nix-instantiate", "nix-prefetch-url", "nix-store"):
        nix.with_name(alias).symlink_to("nix")
    for path in (new, *new.rglob("*")):  # The daemons' users run it, whatever the umask is.
        path.chmod(0o755)


def _run(*command: str | Path) -> str:
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"}, check=False
    )
    if done.returncode:
        raise ConfigError(f"Could not get a newer Nix: {done.stderr.strip()}")
    return done.stdout


if __name__ == "__main__":
    install(Path(sys.argv[1]), *sys.argv[2:])
