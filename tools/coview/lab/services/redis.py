"""A real redis-server on a free loopback port."""

from pathlib import Path

import redis

from coview.lab.services.process import LOOPBACK, Process, free_port
from coview.lab.services.programs import program


class RedisServer(Process):
    """It starts again from `dump`, which only a SAVE writes, and otherwise empty.

    Given a primary that it `monitors`, it is a Sentinel, and calls that primary `coview`.
    """

    def __init__(
        self,
        folder: Path,
        *options: object,
        password: str | None = None,
        monitors: "RedisServer | None" = None,
    ) -> None:
        self.port = free_port()
        self.url = f"redis://{f':{password}@' if password else ''}{LOOPBACK}:{self.port}/0"
        self.dump = folder / "dump.rdb"
        address = ["--bind", LOOPBACK, "--port", self.port]
        access = ["--requirepass", password] if password else []
        command = [program("redis-server"), *address, *access, "--save", "", *options]
        if monitors:
            folder.mkdir(parents=True, exist_ok=True)
            config = folder / "sentinel.conf"
            config.write_text(f"sentinel monitor coview {LOOPBACK} {monitors.port} 1\n")
            command = [command[0], config, *address, *access, "--sentinel"]
        super().__init__(command, folder / "redis.log", self._answers)

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url)

    def _answers(self) -> bool:
        try:
            with self.client() as client:
                return bool(client.ping())
        except redis.ConnectionError:
            return False
