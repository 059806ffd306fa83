import json
import logging
import uuid

import pytest
from prometheus_client.parser import text_string_to_metric_families

from coview.client import Client
from coview.lab.services.process import free_port, wait_until
from coview.runtime.telemetry.logs import logging_to_stderr
from coview.server.api.similar import SimilarListings
from coview.server.settings import ServerSettings
from tests.support.calls import GET_SIMILAR, Api, serving_both
from tests.support.catalogue import export_of, homes, request, store_of
from tests.support.collector import Collector
from tests.support.server import server_process


def total(api, name, **labels):
    families = text_string_to_metric_families(api.fetch("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def test_metrics_count_calls_eligible_sets_and_short_strips(tmp_path):
    with serving_both(tmp_path) as api:

        def counts():
            calls = "coview_request_duration_seconds_count"
            return [
                total(api, calls, method="GetSimilarListings", transport="grpc", code="OK"),
                total(api, calls, transport="http", code="NOT_FOUND"),
                total(api, "coview_eligible_listings_sum"),
                total(api, "coview_eligible_listings_bucket", le="0.0"),
                total(api, "coview_short_strips_total"),
            ]

        before = counts()
        api.code("grpc", GET_SIMILAR, request(0))
        api.code("grpc", GET_SIMILAR, request(0, guests=9))
        api.code("http", GET_SIMILAR, request("nowhere"))
        assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 1, 19, 1, 1]
        version = api.fetch(GET_SIMILAR, {"anchorId": "0"}).json["snapshotVersion"]
        assert (
            total(api, "coview_release_info", snapshot=version) == total(api, "coview_ready") == 1
        )


def test_workers_report_together_and_outlive_a_dead_collector(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_on")
    store_of(tmp_path, export_of(homes(20)))
    http_port, metrics_port = free_port(), free_port()
    flags = "--workers", 2, "--http-port", http_port, "--metrics-port", metrics_port
    server, target = server_process(tmp_path, tmp_path / "serve.log", *flags)
    with server:
        api, scraper = Api(target, http_port), Api(target, metrics_port)
        assert {api.code("http", GET_SIMILAR, request(0)) for _ in range(30)} == {"OK"}
        wait_until(lambda: total(scraper, "coview_eligible_listings_count") == 30, "all the calls")
        wait_until(lambda: total(scraper, "coview_ready") == 2, "both workers")
        assert server.stop() == 0


@pytest.fixture
def collector(monkeypatch):
    with Collector() as collector:
        for name, value in collector.environment.items():
            monkeypatch.setenv(name, value)
        yield collector


def test_a_fault_over_http_is_traced_and_logged_with_no_secret(
    tmp_path, collector, monkeypatch, capsys
):
    token, trace = "token-that-reads", uuid.uuid4().hex

    def fail(self, request):
        raise RuntimeError(f"cannot use {token} at redis://:hunter2@cache:6379")

    monkeypatch.setattr(SimilarListings, "GetSimilarListings", fail)
    monkeypatch.setenv("OTEL_SERVICE_NAME", "strips")
    headers = {"Traceparent": f"00-{trace}-{'1' * 16}-01", "Authorization": f"Bearer {token}"}
    with serving_both(tmp_path, read_token=[token]) as api:
        reply = api.fetch(GET_SIMILAR, {"anchorId": "0"}, headers)
        (span,) = wait_until(lambda: collector.trace(trace), "the span")
    said = capsys.readouterr().err
    (line,) = [json.loads(line) for line in said.splitlines() if trace in line]
    assert (line["level"], line["span_id"], reply.status) == ("error", span.id, 500)
    assert "cannot use *** at redis://***@cache:6379" in line["message"]
    assert (span.facts["rpc.response.status_code"], span.facts["service.name"]) == (
        "INTERNAL",
        "strips",
    )
    everything = said + reply.text + collector.raw.decode(errors="replace")
    assert token not in everything and "hunter2" not in everything


@pytest.mark.parametrize(("sampler", "spans"), [("", range(20)), ("always_on", [100])])
def test_few_reads_are_traced_unless_a_sampler_is_named(
    tmp_path, collector, monkeypatch, sampler, spans
):
    if sampler:
        monkeypatch.setenv("OTEL_TRACES_SAMPLER", sampler)
    with serving_both(tmp_path) as api, Client(api.target, timeout=60) as client:
        for _ in range(100):
            client.similar("0")
        client.apply_events([])
        wait_until(lambda: any("Apply" in span.name for span in collector.spans), "the write")
    assert len(collector.spans) - 1 in spans


@pytest.mark.parametrize("url", [":p%40ss-word@cache", "cache?password=p%40ss-word"])
def test_the_password_of_a_url_is_struck_out_wherever_it_appears(capsys, url):
    settings = ServerSettings(store="s", redis=f"redis://{url}", kafka="broker:9092")
    with logging_to_stderr(settings, "coview-server", "east"):
        logging.getLogger("redis").warning("AUTH p@ss-word refused")
    assert json.loads(capsys.readouterr().err)["message"] == "AUTH *** refused"


def test_the_collector_gets_the_buckets_that_prometheus_gets(tmp_path, collector):
    with serving_both(tmp_path) as api:
        api.code("grpc", GET_SIMILAR, request(0))
        name = "coview_eligible_listings"
        upto_10, upto_30 = (total(api, f"{name}_bucket", le=le) for le in ("10.0", "30.0"))
        count, listings = total(api, f"{name}_count"), total(api, f"{name}_sum")
    sent = {key[-1]: metric for key, metric in collector.metrics.items()}
    (point,) = sent[name].histogram.data_points
    assert (point.count, point.sum) == (count, listings)
    assert point.bucket_counts[list(point.explicit_bounds).index(30)] == upto_30 - upto_10 > 0
    assert sent["coview_short_strips_total"].sum.is_monotonic
