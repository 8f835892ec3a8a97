"""A real S3 server on loopback: SeaweedFS where it is installed, and moto elsewhere."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

BUCKET = "memories"
_KEY, _SECRET, _REGION = "tests", "only-for-tests", "us-east-1"
_PATIENCE_SECONDS = 180


def environ_for(port):
    """With all of these given, no client looks for settings beyond loopback."""
    return {
        "AWS_ACCESS_KEY_ID": _KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET,
        "AWS_REGION": _REGION,
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class S3Server:
    def __init__(self, port):
        self.environ = environ_for(port)
        self._client = boto3.client(
            "s3",
            endpoint_url=self.environ["AWS_ENDPOINT_URL"],
            aws_access_key_id=_KEY,
            aws_secret_access_key=_SECRET,
            region_name=_REGION,
            config=Config(retries={"max_attempts": 0}, proxies={}),
        )

    def upload(self, folder, prefix):
        """Copy a store in. Returns its URI."""
        for path in (path for path in Path(folder).rglob("*") if path.is_file()):
            key = f"{prefix}/{path.relative_to(folder).as_posix()}"
            self._client.put_object(Bucket=BUCKET, Key=key, Body=path.read_bytes())
        return f"s3://{BUCKET}/{prefix}"

    def objects(self, prefix):
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix)
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", ())]
        return {k: self._client.get_object(Bucket=BUCKET, Key=k)["Body"].read() for k in keys}

    def wait_until_writable(self, process):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                if not self._client.list_buckets()["Buckets"]:
                    self._client.create_bucket(Bucket=BUCKET)
                self._client.put_object(Bucket=BUCKET, Key="ready", Body=b"ready")
                return
            except (BotoCoreError, ClientError):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)


@contextmanager
def s3_server():
    ports = _free_ports(8)
    with tempfile.TemporaryDirectory() as folder:
        moto = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(ports[0])]
        command = _seaweed(Path(folder), ports) if shutil.which("weed") else moto
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, **quiet) as process:
            try:
                server = S3Server(ports[0])
                server.wait_until_writable(process)
                yield server
            finally:
                process.kill()


def _seaweed(folder, ports):
    credentials = [{"accessKey": _KEY, "secretKey": _SECRET}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{s}.port{kind}" for s in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
    ]
    return [
        *("weed", f"-logdir={folder}", "server", f"-dir={folder}", "-s3"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
        *(f"-s3.config={folder / 's3.json'}", "-master.volumeSizeLimitMB=256", "-volume.max=32"),
        *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
    ]


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]
