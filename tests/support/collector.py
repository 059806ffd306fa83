"""A real OTLP receiver over gRPC, on loopback."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2, metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc


class Span(NamedTuple):
    name: str
    trace: str
    id: str
    parent: str
    # The span's attributes and its process's.
    facts: dict


class Collector:
    def __init__(self):
        self.spans, self.metrics, self.raw = [], {}, b""
        self._server = grpc.server(ThreadPoolExecutor(1))
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(self, self._server)
        metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(self, self._server)
        port = self._server.add_insecure_port("127.0.0.1:0")
        self.environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "OTEL_METRIC_EXPORT_INTERVAL": "1000",
        }

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

    def trace(self, trace_id):
        return [span for span in self.spans if span.trace == trace_id]

    def Export(self, request, context):
        self.raw += request.SerializeToString()
        if isinstance(request, metrics_service_pb2.ExportMetricsServiceRequest):
            for process in request.resource_metrics:
                facts = _facts(process.resource)
                for metric in (each for scope in process.scope_metrics for each in scope.metrics):
                    self.metrics[facts["service.name"], facts["cloud.region"], metric.name] = metric
            return metrics_service_pb2.ExportMetricsServiceResponse()
        for process in request.resource_spans:
            for span in (each for scope in process.scope_spans for each in scope.spans):
                ids = (each.hex() for each in (span.trace_id, span.span_id, span.parent_span_id))
                self.spans.append(Span(span.name, *ids, _facts(process.resource) | _facts(span)))
        return trace_service_pb2.ExportTraceServiceResponse()


def _facts(owner):
    return {
        each.key: getattr(each.value, each.value.WhichOneof("value")) for each in owner.attributes
    }
