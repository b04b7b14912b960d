"""Plays a node: runs each Pod's real commands in bubblewrap, and serves its log to the cluster."""

import base64
import os
import ssl
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from genie_agent.sandbox import closure
from genie_agent.sandbox.system import find_program
from support.kubernetes import JOBS, NAMESPACE, PODS
from support.site import eventually


def terminated(status, reason):
    return {"terminated": {"exitCode": status, "reason": reason}}


class Kubelet:
    """The image is this host's programs. Resource limits are not enforced."""

    def __init__(self, cluster, claim):
        self.cluster = cluster
        self.claim = claim
        # Every Pod that came, and the log of each that ran.
        self.pods = []
        self.logs = {}
        # What is done with a new Pod. A test may put something else here.
        self.handle = self.run
        # Whether Pods share this host's loopback, as a network policy might allow.
        self.routed = False
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Logs)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        cluster.certificate.configure_cert(context)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self._server.logs = self.logs
        self._name = f"node-{self._server.server_port}"
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._server.server_port}},
        }
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": self._name}}
        cluster.create(node | {"status": status})
        self._threads = ThreadPoolExecutor(16)
        self._work = [self._threads.submit(self._server.serve_forever, 0.01)]
        self._work.append(self._threads.submit(self._watch))

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        for work in self._work:
            work.result()
        self._threads.shutdown()
        self.cluster.admin.delete(JOBS, params={"propagationPolicy": "Background"})
        self.cluster.admin.delete(f"/api/v1/nodes/{self._name}")

    def _watch(self):
        seen = set()
        while not self._closing.wait(0.03):
            for pod in self.cluster.list(PODS):
                about, path = pod["metadata"], f"{PODS}/{pod['metadata']['name']}"
                if "deletionTimestamp" in about:
                    self.cluster.admin.delete(path, params={"gracePeriodSeconds": 0})
                elif about["uid"] not in seen and "nodeName" not in pod["spec"]:
                    seen.add(about["uid"])
                    binding = {"metadata": {"name": about["name"]}, "target": {"name": self._name}}
                    self.cluster.admin.post(f"{path}/binding", json=binding)
                    self.pods.append(pod)
                    self._work.append(self._threads.submit(self.handle, pod))

    def report(self, pod, phase, state, **more):
        container = {"name": "nix", "image": "nix", "imageID": "", "state": state}
        answer = self.cluster.admin.patch(
            f"{PODS}/{pod['metadata']['name']}/status",
            json={"status": {"phase": phase, "containerStatuses": [container], **more}},
            headers={"Content-Type": "application/merge-patch+json"},
        )
        assert answer.is_success or answer.status_code == 404, answer.text

    def hold(self, pod):
        """Says that it runs, and leaves it at that."""
        self.report(pod, "Running", {"running": {}})

    def run(self, pod):
        self.hold(pod)
        spec = pod["spec"]
        with tempfile.TemporaryDirectory(prefix="genie-pod-") as scratch, ExitStack() as sidecars:
            volumes = {v["name"]: self._volume(v, Path(scratch)) for v in spec["volumes"]}
            user = spec["securityContext"]["runAsUser"]
            Path(scratch, "passwd").write_text(f"nobody:x:{user}:{user}::/var/empty:/bin/false\n")
            for container in spec["initContainers"] + spec["containers"]:
                jail = ["bwrap", "--unshare-all", *["--share-net"] * self.routed]
                jail += ["--uid", str(user), "--gid", str(user), "--cap-drop", "ALL"]
                jail += ["--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
                jail += [*_image(), "--ro-bind", f"{scratch}/passwd", "/etc/passwd"]
                for mount in container["volumeMounts"]:
                    source = volumes[mount["name"]] / mount.get("subPath", "")
                    bind = "--ro-bind" if mount.get("readOnly") else "--bind"
                    jail += [bind, source, mount["mountPath"]]
                jail += ["--remount-ro", "/", "--chdir", container["workingDir"]]
                if container.get("restartPolicy") == "Always":
                    self._start_sidecar(jail, container, sidecars)
                    continue
                ran = subprocess.run(
                    [*jail, *container["command"]],
                    env={"PATH": os.environ["PATH"]},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                )
                if ran.returncode:
                    break
        self.logs[pod["metadata"]["name"]] = ran.stdout
        phase, reason = ("Failed", "Error") if ran.returncode else ("Succeeded", "Completed")
        self.report(pod, phase, terminated(ran.returncode, reason))

    def _start_sidecar(self, jail, container, stack):
        quiet = {"env": {"PATH": os.environ["PATH"]}, "stderr": subprocess.DEVNULL}
        process = stack.enter_context(subprocess.Popen([*jail, *container["command"]], **quiet))
        stack.callback(process.kill)
        probe = [*jail, *container["startupProbe"]["exec"]["command"]]
        eventually(lambda: subprocess.run(probe, **quiet).returncode == 0)

    def _volume(self, volume, scratch):
        if "persistentVolumeClaim" in volume:
            return self.claim
        folder = scratch / volume["name"]
        folder.mkdir()
        if secret := volume.get("secret"):
            path = f"/api/v1/namespaces/{NAMESPACE}/secrets/{secret['secretName']}"
            for name, data in self.cluster.admin.get(path).json()["data"].items():
                (folder / name).write_bytes(base64.b64decode(data))
                (folder / name).chmod(0o400)
        return folder


class _Logs(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        *_, pod, _container = address.path.split("/")
        log = self.server.logs.get(pod, b"")[: int(parse_qs(address.query)["limitBytes"][0])]
        self.send_response(200)
        self.send_header("Content-Length", len(log))
        self.end_headers()
        self.wfile.write(log)

    def log_message(self, *arguments):
        pass


def _image():
    """Stands in for an image that has Nix and the usual tools."""
    usual = filter(Path.exists, map(Path, ("/usr", "/bin", "/lib", "/lib64", "/nix/store")))
    return closure.mounts(closure.of_program(find_program("nix")) | set(usual))
