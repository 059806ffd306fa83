"""Serve strips over gRPC and HTTP, following the store and the ledger.

Example:
  coview serve --store store --port 50051 --http-port 8080
"""

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, progress, say
from coview.server.ports import Ports, address
from coview.server.serve import serve
from coview.server.settings import ServerSettings


class ServeOptions(CommandOptions):
    everyday = ("store", "host", "port", "http_port", "workers")

    server: ServerSettings


def run(options: ServeOptions, as_json: bool) -> None:
    host = options.server.api.host

    def ready(ports: Ports) -> None:
        if as_json:
            where = {"host": host, "port": ports.grpc, "http_port": ports.http}
            print_json(where, indent=None)
        else:
            http = f" and HTTP on {address(host, ports.http)}" if ports.http else ""
            say(f"Serving gRPC on {address(host, ports.grpc)}{http}")
        if options.today:
            progress(f"The date stays {options.today}. For live traffic, leave out --today.")

    serve(options.server, ready)
