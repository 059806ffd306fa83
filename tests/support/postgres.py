"""A PostgreSQL server from conda-forge, in a temporary folder."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import psycopg

from coview.lab.services.process import LOOPBACK, Process, free_port
from coview.lab.services.programs import program

PASSWORD = "s3cret/word"


class Postgres(Process):
    """Its Unix socket trusts everyone, and its port asks for PASSWORD."""

    def __init__(self, settings=None, standby_of=None):
        self.folder, self.port, user = Path(tempfile.mkdtemp()), free_port(), []
        (self.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            # PostgreSQL must run unprivileged.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            user = ["setpriv", "--clear-groups", f"--reuid={nobody.pw_uid}"]
            user += [f"--regid={nobody.pw_gid}"]
        create = [installed("initdb"), "--auth-local=trust", "--auth-host=scram-sha-256"]
        create += ["--pwfile=password", "--no-locale", "--encoding=UTF8"]
        if standby_of:
            create = [installed("pg_basebackup"), "-h", standby_of.folder, f"-p{standby_of.port}"]
            create += ["--write-recovery-conf", "--checkpoint=fast"]
        create += ["-U", "coview", "--no-sync", "-D", "data"]
        subprocess.run([*user, *create], cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        usual = {"listen_addresses": LOOPBACK, "port": self.port, "fsync": "off"}
        flags = [f"--{name}={value}" for name, value in (usual | (settings or {})).items()]
        log = self.folder / "postgres.log"
        command = [*user, installed("postgres"), "-D", "data", "-k", self.folder, *flags]
        super().__init__(command, log, lambda: "ready to accept" in log.read_text())

    def __exit__(self, *_):
        if self.pid:
            # Its fast shutdown, which waits for no client.
            os.kill(self.pid, signal.SIGINT)
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def url(self):
        return f"postgresql://coview:{quote(PASSWORD, '')}@{LOOPBACK}:{self.port}/postgres"

    def connect(self):
        return psycopg.connect(
            host=str(self.folder), port=self.port, user="coview", dbname="postgres", autocommit=True
        )


def installed(name, package="postgresql=18"):
    """A program of a package, in a place that an unprivileged user can read."""
    cache = Path(tempfile.gettempdir()) / f"coview-benchmark-programs-{os.geteuid()}"
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(cache)):
        return program(name, package)
