"""Serve strips over gRPC and HTTP, following the store and the ledger."""

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, say
from coview.server.ports import Ports, address
from coview.server.serve import serve
from coview.server.settings import ServerSettings


class Options(CommandOptions):
    server: ServerSettings


def run(options: Options, as_json: bool) -> None:
    host = options.server.api.host

    def ready(ports: Ports) -> None:
        if as_json:
            where = {"host": host, "port": ports.grpc, "http_port": ports.http}
            print_json(where, indent=None)
        else:
            http = f" and HTTP on {address(host, ports.http)}" if ports.http else ""
            say(f"Serving gRPC on {address(host, ports.grpc)}{http}")

    serve(options.server, ready)
