"""A small channel, in the formats of the real one."""

import contextlib
import io
import json
import sqlite3
import tarfile

import brotli

from genie_agent.config.load import load
from genie_agent.root import preflight
from genie_agent.root.knowledge.index.update import Update

MIT = {"spdxId": "MIT", "free": True}


def package(description, version="1.0", **meta):
    meta = {"description": description, "license": MIT, "platforms": ["x86_64-linux"], **meta}
    return {"version": version, "meta": meta}


def option(description, type="boolean", default="false"):
    return {
        "description": description,
        "type": type,
        "default": {"_type": "literalExpression", "text": default},
        "declarations": ["nixos/modules/some.nix"],
    }


PACKAGES = {
    "bind": package("Domain name server", "9.20.1"),
    "firefox": package("Web browser built from Firefox source tree"),
    "htop": package("Interactive process viewer", mainProgram="htop"),
    "ripgrep": package("Utility that combines usability with the speed of grep", mainProgram="rg"),
    "tmux": package("Terminal multiplexer"),
    "vscode": package("Source code editor", license={"shortName": "unfree", "free": False}),
    "python313Packages.requests": package("HTTP library for Python"),
    "haskellPackages.htop": package("Interactive process viewer"),
    **{f"haskellPackages.lib{n}": package(f"Web browser part {n}") for n in range(120)},
}
OPTIONS = {
    "environment.systemPackages": option("Packages for all users.", "list of package", "[ ]"),
    "networking.hostName": option("The name of the machine.", "string", '"nixos"'),
    "nix.settings": option("Configuration for Nix.", "open submodule of attribute set of atom"),
    "nix.settings.cores": option("Cores for each build.", "signed integer"),
    "programs.tmux.enable": option("Whether to configure tmux system-wide."),
    "programs.tmux.mouse": option("Whether to enable mouse support."),
    "services.libinput.mouse.leftHanded": option("Enables left-handed button orientation."),
    "services.openssh.enable": option("Whether to enable the OpenSSH secure shell daemon."),
    "services.openssh.listenAddresses": option("Where to listen.", "list of (submodule)"),
    "services.openssh.listenAddresses.*.port": option("Port to listen to.", "signed integer"),
    "services.sshd.enable": option("Alias of {option}`services.openssh.enable`."),
    "environment.variables": option("Variables.", "attribute set of string", "{ }"),
    "users.users": option("User accounts.", "attribute set of (submodule)", "{ }"),
    "users.users.<name>.isNormalUser": option("Whether this is a real user's account."),
}
PROGRAMS = [("dnssec-keygen", "bind"), ("dig", "bind.dnsutils"), ("rg", "ripgrep")]
SOURCE = {
    "nixos/modules/old.nix": """{ imports = [
      (lib.mkRenamedOptionModule
        [ "networking" "machine" "name" ]
        [ "networking" "hostName" ]
      )
      (mkRenamedOptionModuleWith {
        sinceRelease = 2205;
        from = [ "nix" "buildCores" ];
        to = [ "nix" "settings" "cores" ];
      })
      (mkMergedOptionModule [ [ "programs" "tmux" "a" ] [ "programs" "tmux" "b" ] ] [ "c" ] f)
      (mkRemovedOptionModule [ "services" "openssh" "useOld" ] ''
        It had no effect.
      '')
      (mkAliasOptionModule [ "services" "sshd" "enable" ] [ "services" "openssh" "enable" ])
      (mkRenamedOptionModule [ "settings" "inner" ] [ "settings" "other" ])
    ]; }""",
    "pkgs/top-level/aliases.nix": '{\n  old-top = htop; # Added\n  gone = throw "removed";\n}',
    "pkgs/top-level/python-aliases.nix": "{\n  Requests = requests;\n}",
}


def write_channel(folder, packages=PACKAGES, options=OPTIONS, programs=PROGRAMS):
    folder.mkdir(exist_ok=True)
    (folder / "packages.json").write_text(json.dumps({"version": 2, "packages": packages}))
    (folder / "options.json").write_text(json.dumps(options))
    (folder / "programs.sqlite").unlink(missing_ok=True)
    with contextlib.closing(sqlite3.connect(folder / "programs.sqlite")) as database, database:
        database.execute("CREATE TABLE Programs (name, system, package)")
        database.executemany("INSERT INTO Programs VALUES (?, 'x86_64-linux', ?)", programs)
    return folder


def as_served(folder):
    """The files by the names that a channel gives them."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:xz") as tar:
        tar.add(folder / "programs.sqlite", "nixos-26.05/programs.sqlite")
        for name, text in SOURCE.items():
            member = tarfile.TarInfo(f"nixos-26.05/{name}")
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    lists = ("packages.json", "options.json")
    packed = {f"{name}.br": brotli.compress((folder / name).read_bytes(), 0, 4) for name in lists}
    return packed | {"nixexprs.tar.xz": archive.getvalue()}


async def update(site, folder=None):
    """Returns what the command would print."""
    config, said = load(str(site.config)), []
    await Update(config, await preflight.isolate(config), lambda _: None, said.append).run(folder)
    return said
