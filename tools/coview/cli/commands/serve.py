"""Serve strips over gRPC, following the store and the ledger."""

from coview.cli.options import CommandOptions
from coview.cli.output import print_json, say
from coview.server.serve import serve
from coview.server.settings import ServerSettings


class Options(CommandOptions, ServerSettings):
    pass


def run(options: Options, as_json: bool) -> None:
    def ready(port: int) -> None:
        if as_json:
            print_json({"host": options.host, "port": port}, indent=None)
        else:
            say(f"Serving gRPC on {options.host}:{port}")

    serve(options, ready)
