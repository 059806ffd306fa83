"""What telemetry costs one server core, beside the same server with its instruments taken out."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

from benchmarks.support.load import compare, coview_server
from benchmarks.support.reference import open_reference, reference_store, requests_for
from benchmarks.support.report import report
from benchmarks.support.servers import serve_coview
from coview.lab.services.process import free_port
from tests.support.collector import Collector


def serve_bare(requests_file, *arguments):
    from coview.server.api import calls

    calls.MEASURES.clear()
    idle = SimpleNamespace(observe=lambda seconds: None)
    calls.DURATION.labels = lambda *labels: idle
    return serve_coview(requests_file, arguments)


def main():
    store = reference_store()
    requests = requests_for(open_reference(store), 15_000, 20_000)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        collector = stack.enter_context(Collector())
        endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT"
        live = {endpoint: collector.environment[endpoint]}
        environments = {
            "No telemetry": {},
            "Metrics (no collector named)": {},
            "Metrics and traces over OTLP": live,
            "The same, collector dead": {endpoint: f"http://127.0.0.1:{free_port()}"},
            "Every call traced": live | {"OTEL_TRACES_SAMPLER": "always_on"},
        }
        servers = {
            name: coview_server(folder, store, requests, environment=environment)
            for name, environment in environments.items()
        }
        bare = servers["No telemetry"].command
        bare[bare.index("-m") + 1] = "benchmarks.telemetry"
        for server in servers.values():
            stack.enter_context(server)
        loads = compare(servers, requests[0], rounds=11, seconds=1)
    base = loads["No telemetry"].rate
    rows = [[name, f"{x.rate:,.0f}", f"{x.rate / base:.1%}"] for name, x in loads.items()]
    title = f"Dated gRPC requests on one core; {len(collector.spans):,} spans received"
    report(title, ["Telemetry", "Requests a second", "Share"], rows)


if __name__ == "__main__":
    sys.exit(serve_bare(*sys.argv[1:]) if sys.argv[1:] else main())
