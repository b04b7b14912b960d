"""Debian 13 with the built wheel, booted as a container. A test rig, not a security boundary."""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from support.claude import claude_program
from support.newer_nix import DEBIAN_13
from support.site import eventually, json_lines

REPOSITORY = Path(__file__).parents[2]
VENV = "/opt/genie-agent"

_CLONE_NEWNET = 0x40000000
_ENV = {"PATH": f"{VENV}/bin:/usr/local/bin:/usr/bin:/usr/sbin", "LANG": "C.UTF-8"}
# These would act on the kernel or the disk, which are the host's.
_MASKED = "systemd-sysctl systemd-binfmt systemd-pstore systemd-modules-load console-getty"

# Other tests use the folder itself. Each mount lives in a namespace, and ends with it.
_OVERLAY = """
    mount -t overlay -o "lowerdir=$0,upperdir=changes,workdir=work" overlay root
    cd root
    mount -t tmpfs -o mode=755 tmpfs dev
    for name in null zero full random urandom tty; do cp -a /dev/$name dev/; done
"""
_BOOT = """
    mount -t proc proc proc
    mount --bind -o ro proc/sys proc/sys
    mount -t sysfs -o ro sysfs sys
    mount -t cgroup2 none sys/fs/cgroup
    mkdir dev/pts
    mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
    ln -s pts/ptmx dev/ptmx
    pivot_root . mnt
    umount -l /mnt
    mount --make-rshared /
    exec env -i container=test /usr/bin/setpriv --bounding-set -sys_module,-sys_time,-sys_rawio \
        /usr/lib/systemd/systemd
"""


class System(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="genie-boot-")))
        self._changes = self._folder / "changes"
        for name in ("changes", "work", "root"):
            (self._folder / name).mkdir()
        self._changes.chmod(0o755)

    def install_wheel(self):
        """As docs/linux.md does, but before the boot, after which there is no network."""
        pip = [sys.executable, "-m", "pip", "--quiet"]
        build = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", self._changes]
        subprocess.run([*pip, *build, REPOSITORY], check=True)
        (wheel,) = self._changes.glob("*.whl")
        for file in ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs/ca-certificates.crt"):
            self._copy_in(file, file)
        self._copy_in(claude_program(), "/usr/local/bin/claude")
        script = f"""
            chroot . python3 -m venv --system-site-packages {VENV}
            chroot . {VENV}/bin/pip install --quiet '/{wheel.name}[systemd]'
        """
        subprocess.run(
            ["unshare", "--mount", "sh", "-ec", _OVERLAY + script, DEBIAN_13],
            cwd=self._folder,
            env=_ENV | _package_index(),
            check=True,
        )

    def boot(self):
        units = self._changes / "etc/systemd/system"
        units.mkdir(parents=True)
        for unit in [*(f"{name}.service" for name in _MASKED.split()), "timers.target"]:
            (units / unit).symlink_to(os.devnull)
        mounts = (mount for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2")
        cgroup = Path(next(mounts).mountpoint, self._folder.name)
        cgroup.mkdir()
        self.callback(_remove_cgroup, cgroup)
        command = [
            *("sh", "-c", 'echo 0 >"$0" && exec "$@"', cgroup / "cgroup.procs"),
            *("setpriv", "--pdeathsig", "KILL"),
            *("unshare", "--mount", "--cgroup", "--pid", "--net", "--uts", "--ipc", "--kill-child"),
            *("sh", "-ec", _OVERLAY + _BOOT, DEBIAN_13),
        ]
        outer = subprocess.Popen(command, cwd=self._folder, env=_ENV, stdin=subprocess.DEVNULL)
        self.callback(outer.wait)
        self.callback(outer.kill)
        children = psutil.Process(outer.pid).children
        (init,) = eventually(lambda: [child for child in children() if child.name() == "systemd"])
        self.pid = init.pid
        eventually(lambda: self.run("systemctl", "-q", "is-active", "multi-user.target").ok)
        # bubblewrap can mount a /proc only where no part of the old one is covered.
        self.output("umount", "--lazy", "/proc/sys")

    def share_loopback(self):
        """From now on, this thread's servers and clients are on the system's own network."""
        self.callback(_enter_network, self.enter_context(open("/proc/thread-self/ns/net")))  # noqa: SIM115
        with open(f"/proc/{self.pid}/ns/net") as network:
            _enter_network(network)

    def path(self, path):
        return Path(f"/proc/{self.pid}/root{path}")

    def start(self, *command, user="root"):
        become = ["setpriv", "--reuid", user, "--regid", user, "--init-groups"]
        return subprocess.Popen(
            ["nsenter", "--all", "--target", str(self.pid), *become, *command],
            env=_ENV,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *command, user="root", input=""):
        process = self.start(*command, user=user)
        output = process.communicate(input, timeout=120)
        done = subprocess.CompletedProcess(command, process.returncode, *output)
        done.ok = process.returncode == 0
        return done

    def output(self, *command, **options):
        done = self.run(*command, **options)
        assert done.ok, done.stdout + done.stderr + self.run("journalctl", "--lines=40").stdout
        return done.stdout

    def show(self, unit, name):
        return self.output("systemctl", "show", "--value", f"--property={name}", unit).strip()

    def journal(self, *filters):
        self.output("journalctl", "--sync")
        return json_lines(self.output("journalctl", "--all", "--output=json", *filters))

    def _copy_in(self, source, path):
        target = self._changes / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def _package_index():
    """How this host's pip reaches its index, as variables."""
    listed = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    settings = dict(line.partition(".")[2].split("=", 1) for line in listed.splitlines())
    wanted = settings.keys() & {"index-url", "trusted-host", "proxy"}
    own = {f"PIP_{key.upper().replace('-', '_')}": settings[key].strip("'") for key in wanted}
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    return own | proxies | {"PIP_CERT": "/etc/ssl/certs/ca-certificates.crt"}


def _enter_network(namespace):
    assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0


def _remove_cgroup(cgroup):
    eventually(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
    for folder, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(folder)
