import json
import socket
import subprocess
from contextlib import ExitStack

import pytest
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from support.site import eventually, random_secret

S3_KEY = random_secret("s3")


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture(scope="session")
def s3(request, tmp_path_factory):
    """SeaweedFS, which checks signatures."""
    folder = tmp_path_factory.mktemp("s3")
    identity = {"name": "genie", "credentials": [{"accessKey": "genie", "secretKey": S3_KEY}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity | {"actions": ["Admin"]}]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = "-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3 -s3.port.iceberg=0"
    command = [request.config.rootpath / ".cache/seaweedfs/bin/weed", "server", *options.split()]
    command += [
        f"-dir={folder}",
        "-s3.config=s3.json",
        "-master.volumeSizeLimitMB=8",
        "-volume.max=50",
    ]
    command += [f"-{name}={port}" for name, port in ports.items()]
    server = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    client = Session().create_client(
        "s3", "us-east-1", endpoint_url=f"http://127.0.0.1:{ports['s3.port']}",
        aws_access_key_id="genie", aws_secret_access_key=S3_KEY,
    )  # fmt: skip

    def make_bucket():
        try:
            return client.create_bucket(Bucket="genie")
        except (BotoCoreError, ClientError):
            return None

    try:
        eventually(make_bucket, patience_s=90)
        yield client
    finally:
        server.kill()
        server.wait()


class FolderArchive:
    def __init__(self, site):
        self.site = site

    def objects(self):
        return [file.read_bytes() for file in self.site.files("*.jsonl.gz")]

    async def fail(self, genie, failing):
        folder = self.site.state / "archive"
        if failing:
            folder.mkdir(exist_ok=True)
            folder.rename(self.site.folder / "away")
            folder.touch()
        else:
            folder.unlink()
            (self.site.folder / "away").rename(folder)


class S3Archive:
    def __init__(self, site, client):
        self.site, self.client, self.prefix = site, client, f"{site.folder.name}/"
        where = {"endpoint": client.meta.endpoint_url, "bucket": "genie", "prefix": self.prefix}
        site.configure(
            archive={"s3": where | {"key_id": "genie", "key_file": site.secret("s3", S3_KEY)}}
        )

    def objects(self):
        listed = self.client.list_objects_v2(Bucket="genie", Prefix=self.prefix).get("Contents", [])
        try:
            return [
                self.client.get_object(Bucket="genie", Key=x["Key"])["Body"].read() for x in listed
            ]
        except self.client.exceptions.NoSuchKey:  # Root has just removed it.
            return self.objects()

    async def fail(self, genie, failing):
        self.site.secret("s3", "the-wrong-key" if failing else S3_KEY)
        await genie.start()


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.needs_conda)])
def archive(request, site):
    if request.param == "folder":
        return FolderArchive(site)
    return S3Archive(site, request.getfixturevalue("s3"))


@pytest.fixture
def after(genie):
    """Lets that many hours pass, and the janitor make a round."""

    async def after(hours):
        ledger = genie.parts.ledger
        then = ledger.clock() + hours * 3600
        ledger.clock = lambda: then
        aged = ledger.steady.now() + hours * 3600
        ledger.steady.now = lambda: aged
        await genie.parts.janitor.make_round()

    return after
