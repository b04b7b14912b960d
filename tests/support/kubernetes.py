"""A real API server and Job controller on loopback, with the example manifests applied."""

import contextlib
import json
import socket
import ssl
import subprocess
from pathlib import Path

import httpx
import trustme
import yaml

from support.site import eventually, random_secret

REPOSITORY = Path(__file__).parents[2]
PROGRAMS = REPOSITORY / ".cache/kubernetes/bin"
NAMESPACE = "genie-eval"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
JOBS = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs"

_ADMIN_TOKEN = random_secret("cluster admin")


def _free_ports(count):
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


class Cluster(contextlib.ExitStack):
    """It has no node. `support.kubelet` plays one."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.ca_file = folder / "ca.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        self.certificate = authority.issue_cert("127.0.0.1")
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self):
        store, peers, port = _free_ports(3)
        self.url, etcd = f"https://127.0.0.1:{port}", f"http://127.0.0.1:{store}"
        self.certificate.cert_chain_pems[0].write_to_path(self.folder / "cert.pem")
        self.certificate.private_key_pem.write_to_path(self.folder / "key.pem")
        (self.folder / "tokens").write_text(f"{_ADMIN_TOKEN},admin,admin,system:masters\n")
        self._run(
            f"etcd --unsafe-no-fsync --listen-client-urls={etcd} --advertise-client-urls={etcd} "
            f"--listen-peer-urls=http://127.0.0.1:{peers}"
        )
        self._run(
            f"kube-apiserver --etcd-servers={etcd} --secure-port={port} --bind-address=127.0.0.1 "
            "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none "
            "--tls-cert-file=cert.pem --tls-private-key-file=key.pem --token-auth-file=tokens "
            "--authorization-mode=RBAC --service-account-issuer=genie-test "
            "--service-account-key-file=cert.pem --service-account-signing-key-file=key.pem "
            "--kubelet-preferred-address-types=InternalIP --kubelet-certificate-authority=ca.pem "
            "--service-cluster-ip-range=10.0.0.0/24"
        )
        self.admin = self.enter_context(
            httpx.Client(
                base_url=self.url,
                verify=ssl.create_default_context(cafile=self.ca_file),
                headers={"Authorization": f"Bearer {_ADMIN_TOKEN}"},
                trust_env=False,
                timeout=60,
            )
        )
        eventually(self._is_ready, patience_s=120)
        self._start_controllers()
        for file in sorted((REPOSITORY / "docs/kubernetes").glob("*.yaml"), key=_rbac_first):
            for manifest in yaml.safe_load_all(file.read_text()):
                self.create(manifest)
        accounts = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts"
        issued = self.admin.post(f"{accounts}/genie-root/token", json={"spec": {}})
        self.token = issued.raise_for_status().json()["status"]["token"]
        eventually(lambda: self.admin.get(f"{accounts}/default").is_success, patience_s=120)

    def _start_controllers(self):
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        kubeconfig = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": _ADMIN_TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        self._run(
            "kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false "
            "--controllers=job,serviceaccount,garbagecollector --kube-api-qps=200"
        )

    def _run(self, command):
        program, *arguments = command.split()
        with (self.folder / f"{program}.log").open("w") as log:
            process = subprocess.Popen(
                [PROGRAMS / program, *arguments], cwd=self.folder, env={}, stdout=log, stderr=log
            )
        self.callback(process.wait)
        self.callback(process.kill)

    def _is_ready(self):
        with contextlib.suppress(httpx.TransportError):
            return self.admin.get("/readyz").is_success

    def create(self, manifest):
        version, kind = manifest["apiVersion"], manifest["kind"].lower()
        path = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if namespace := manifest["metadata"].get("namespace"):
            path += f"/namespaces/{namespace}"
        plural = {"networkpolicy": "networkpolicies", "runtimeclass": "runtimeclasses"}
        path += "/" + plural.get(kind, f"{kind}s")
        created = self.admin.post(path, json=manifest, params={"fieldValidation": "Strict"})
        assert created.is_success, created.text

    def list(self, path):
        return self.admin.get(path).raise_for_status().json()["items"]

    def settings(self, site):
        """The `eval` table for a root that has the example role and no more."""
        (site.folder / "claim").mkdir(exist_ok=True)
        kubernetes = {
            "server": self.url,
            "ca_file": self.ca_file,
            "token_file": site.secret("cluster-token", self.token),
            "image": "nix",
            "folder": site.folder / "claim",
        }
        return {"backend": "kubernetes", "kubernetes": kubernetes}


def _rbac_first(file):
    return file.name != "rbac.yaml"
