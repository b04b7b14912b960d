"""The Job for one run of Nix. It holds no text of the asker's: that is all on the volume."""

import math
from collections.abc import Sequence

from genie_agent.config.evaluation import Builder, Eval
from genie_agent.config.kubernetes import Kubernetes
from genie_agent.root.evaluation import nix
from genie_agent.root.evaluation.kubernetes.api import Object
from genie_agent.root.evaluation.kubernetes.volume import JOBS, Layout

CONTAINER = "nix"
KEPT_AT_EACH_END = 256 * 1024

_NOBODY = 65534
# Long enough for a restarted root to collect the result.
_TTL_S = 600
_KEYS = "/builders"
_AGENT = f"{Layout.tmp}/agent"


def deadline_s(settings: Eval, cluster: Kubernetes) -> int:
    """Kubernetes counts from the Job's start, so Nix's own time limit is kept inside the Pod."""
    return math.ceil(cluster.start_timeout_s + settings.timeout_s)


def job(
    name: str, layout: Layout, settings: Eval, cluster: Kubernetes, *, builds: bool, online: bool
) -> Object:
    def part(at: str, path: str) -> Object:
        return {"name": "files", "mountPath": at, "subPath": path, "readOnly": True}

    volumes: list[Object] = [
        {"name": "files", "persistentVolumeClaim": {"claimName": cluster.claim, "readOnly": True}},
        {"name": "store", "emptyDir": {"medium": "Memory", "sizeLimit": str(settings.disk_max)}},
    ]
    own = [{"name": "store", "mountPath": layout.tmp}, part("/genie", f"{JOBS}/{name}/genie")]
    mounts = own + [part(at, path) for at, path in layout.mounts(name).items()]
    sidecars: list[Object] = []
    if builds:
        secret = {"secretName": cluster.builders_secret, "defaultMode": 0o440}
        volumes.append({"name": "builders", "secret": secret})
        keys = {"name": "builders", "mountPath": _KEYS, "readOnly": True}
        mounts.append(keys | {"mountPath": f"{_KEYS}/known_hosts", "subPath": "known_hosts"})
        sidecars.append(_key_agent([own[0], keys]))
    limits = {"cpu": f"{round(cluster.cpus * 1000)}m", "memory": str(settings.memory_max)}
    common = {
        "image": cluster.image,
        "workingDir": layout.tmp,
        "resources": {"requests": limits, "limits": limits},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    seed = ["cp", "-R", "/genie/seed/.", layout.tmp]
    run = ["bash", "/genie/run.sh", f"{settings.timeout_s:f}", str(KEPT_AT_EACH_END)]
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _NOBODY,
            "runAsGroup": _NOBODY,
            "seccompProfile": {"type": "RuntimeDefault"},
            **({"fsGroup": _NOBODY} if builds else {}),
        },
        "initContainers": [
            common | container
            for container in ({"name": "seed", "command": seed, "volumeMounts": own}, *sidecars)
        ],
        "containers": [common | {"name": CONTAINER, "command": run, "volumeMounts": mounts}],
        "volumes": volumes,
        **({"runtimeClassName": cluster.runtime_class} if cluster.runtime_class else {}),
    }
    labels = {
        "app.kubernetes.io/name": "genie-evaluation",
        "genie-builds": str(builds).lower(),
        "genie-fetches": str(online).lower(),
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": deadline_s(settings, cluster),
            "ttlSecondsAfterFinished": _TTL_S,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }


def _key_agent(mounts: list[Object]) -> Object:
    """A flake can read any file of Nix's container, as a `path:` input, so the keys stay out."""
    # ssh-add refuses a key with a BOM or stray white space, or without a final newline.
    printable = r"""{ tr -cd '\n -~' <"$key"; echo; }"""
    tidied = printable + """ | while read -r line; do echo "$line"; done"""
    hold_keys = (
        f"for key in {_KEYS}/builder-*; do {tidied} | ssh-add - || exit; done; "
        f"touch {_AGENT}.ready && exec sleep infinity"
    )
    small = {"cpu": "100m", "memory": "64Mi"}
    return {
        "name": "keys",
        "restartPolicy": "Always",
        "command": ["ssh-agent", "-a", _AGENT, "bash", "-c", hold_keys],
        "startupProbe": {
            "exec": {"command": ["test", "-e", f"{_AGENT}.ready"]},
            "periodSeconds": 1,
            "failureThreshold": 30,
        },
        "resources": {"requests": small, "limits": small},
        "volumeMounts": mounts,
    }


def ssh_config(builders: Sequence[Builder]) -> str:
    lines = []
    for number, builder in enumerate(builders):
        name, (user, _, host) = nix.builder_name(number), builder.host.rpartition("@")
        lines += [f"Host {name}", f"HostName {host}", f"Port {builder.port}"]
        lines += [f"User {user}"] if user else []
    lines += ["Host *", "BatchMode yes", f"IdentityAgent {_AGENT}", "StrictHostKeyChecking yes"]
    return "\n".join([*lines, "ConnectTimeout 20", f"UserKnownHostsFile {_KEYS}/known_hosts", ""])
