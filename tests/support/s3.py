"""SeaweedFS's S3 gateway on loopback."""

import json

import s3fs

from coview.lab.services.process import LOOPBACK, Process, free_port, listening, wait_until
from coview.lab.services.programs import program

KEY, SECRET = "test-key", "test-secret-of-the-bucket"
BUCKET = "coview"


class S3Server(Process):
    def __init__(self, folder):
        port = free_port()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        identity = {
            "name": "test",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = {
            "dir": folder,
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "s3.ip.bind": LOOPBACK,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 20,
            "volume.minFreeSpace": 0,
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.port": port,
            "s3.port.iceberg": 0,
            **{f"{part}.port": free_port() for part in ("master", "volume", "filer")},
            **{f"{part}.port.grpc": free_port() for part in ("master", "volume", "filer", "s3")},
        }
        flags = [f"-{name}={value}" for name, value in options.items()]
        command = [program("weed", "seaweedfs"), "server", *flags]
        super().__init__(command, folder / "weed.log", lambda: listening(port))

    def start(self):
        super().start()
        wait_until(self._make_bucket, "the bucket")
        return self

    def files(self):
        endpoint = self.environment["AWS_ENDPOINT_URL"]
        return s3fs.S3FileSystem(
            key=KEY, secret=SECRET, endpoint_url=endpoint, use_listings_cache=False
        )

    def _make_bucket(self):
        try:
            self.files().call_s3("create_bucket", Bucket=BUCKET)
        except OSError:
            return False
        return True
