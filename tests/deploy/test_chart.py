import json
from contextlib import ExitStack
from datetime import UTC, datetime

import grpc
import pytest
import trustme
import yaml
from grpc_health.v1.health_pb2 import HealthCheckRequest

from coview.client import Client, Tls
from coview.lab.services.cluster import is_serving
from coview.lab.services.process import LOOPBACK, free_port, listening, wait_until
from coview.lab.services.redis import RedisServer
from coview.storage.locations import place_at
from coview.v1.admin_pb2 import GetStatusRequest
from tests.support.calls import Api
from tests.support.catalogue import TODAY, ids_of, july
from tests.support.events import book
from tests.support.kubernetes import CHART, Kubernetes, helm

READ, WRITE = "token-that-reads", "token-that-writes"


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("kubernetes")) as kubernetes:
        yield kubernetes.start()


def succeeds(done):
    assert done.returncode == 0, done.stderr
    return done


def examples(region):
    return ["-f", CHART / "examples/common.yaml", "-f", CHART / f"examples/{region}.yaml"]


def pod_of(workload):
    spec = workload["spec"]
    return spec.get("jobTemplate", workload)["spec"]["template"]


def test_both_regions_install_upgrade_and_roll_back(kubernetes):
    def server():
        return pod_of(kubernetes.get("apps/v1/deployments", "east-coview-server"))

    # The API server then warns of any pod that is less confined than it could be.
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    kubernetes.call("/api/v1/namespaces", {"metadata": {"name": "strict", "labels": labels}})
    jobs = ["--set", "build.enabled=true,monitoring.dashboard=true", "--namespace", "strict"]
    assert not succeeds(kubernetes.helm("install", "west", CHART, *examples("west"), *jobs)).stderr

    succeeds(kubernetes.helm("install", "east", CHART, *examples("east")))
    installed = server()
    kinds = {
        "batch/v1/cronjobs": 3,
        "policy/v1/poddisruptionbudgets": 2,
        "autoscaling/v2/horizontalpodautoscalers": 1,
        "networking.k8s.io/v1/networkpolicies": 1,
    }
    assert {kind: len(kubernetes.get(kind)["items"]) for kind in kinds} == kinds
    assert installed["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"]

    changes = "settings.explore_slots=0,server.autoscaling.enabled=false,image.tag=next"
    changes += ",networkPolicy.egress[0].ports[0].port=443,secrets.files=authorities"
    succeeds(kubernetes.helm("upgrade", "east", CHART, *examples("east"), "--set", changes))
    assert server()["spec"]["containers"][0]["image"] == "coview:next"
    assert server()["metadata"]["annotations"] != installed["metadata"]["annotations"]
    succeeds(kubernetes.helm("rollback", "east"))
    assert server() == installed


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ("server.replica=2", "replica"),
        ("settings.write_token=in-a-config-map", "write_token"),
        ("settings.database=postgresql://me:password@db/shop", "database"),
        ("redis=redis://:password@redis:6379", "/redis"),
        ("redis=redis://redis:6379?password=x", "/redis"),
        ("secrets.access=", "allowAnonymous"),
        ("mutualTls=true", "secrets.tls"),
        ("reconcile.enabled=true", "as_of_file"),
    ],
)
def test_mistaken_values_are_refused(tmp_path, change, says):
    done = helm(tmp_path, "template", "coview", CHART, "--set", change)
    assert done.returncode and says in done.stderr


def test_pods_ask_for_disk_take_volumes_and_jobs_keep_to_their_share(kubernetes, tmp_path):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Ti"}}}
    values = {
        "redis": "redis+sentinel://one:26379,two:26379/main/0",
        "volumes": [{"name": "token", "projected": {"sources": []}}],
        "volumeMounts": [{"name": "token", "mountPath": "/token"}],
        "build": {
            "scratch": {"ephemeral": {"volumeClaimTemplate": {"spec": claim}}},
            "volumes": [{"name": "logs", "persistentVolumeClaim": {"claimName": "logs"}}],
            "volumeMounts": [{"name": "logs", "mountPath": "/logs"}],
            "resources": {"limits": {"cpu": "3"}},
        },
    }
    (tmp_path / "values.json").write_text(json.dumps(values))
    given = [*examples("east"), "-f", tmp_path / "values.json"]
    succeeds(kubernetes.helm("install", "disks", CHART, *given))
    for name in "server", "consumer", "build", "reconcile", "prune":
        is_job = name not in ("server", "consumer")
        kind = "batch/v1/cronjobs" if is_job else "apps/v1/deployments"
        workload = kubernetes.get(kind, f"disks-coview-{name}")
        pod = pod_of(workload)["spec"]
        (container,), volumes = pod["containers"], {one["name"]: one for one in pod["volumes"]}
        mounted = {one["name"] for one in container["volumeMounts"]}
        assert "ephemeral-storage" in container["resources"]["requests"]
        assert mounted == set(volumes) and "token" in mounted
        assert ("logs" in mounted) == ("ephemeral" in volumes["scratch"]) == (name == "build")
        if is_job:
            assert workload["spec"]["jobTemplate"]["spec"]["backoffLimit"] == 0
            (threads,) = (one for one in container["env"] if one["name"] == "COVIEW_THREADS")
            share = threads["valueFrom"]["resourceFieldRef"]["resource"]
            assert share == ("limits.cpu" if name == "build" else "requests.cpu")
    succeeds(kubernetes.helm("uninstall", "disks"))


def test_the_alert_rules_reach_the_operators_resource(tmp_path):
    done = helm(
        tmp_path, "template", "coview", CHART, "--set", "monitoring.prometheusOperator=true"
    )
    resources = {each["kind"]: each for each in yaml.safe_load_all(succeeds(done).stdout) if each}
    rules = yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())
    assert resources["PrometheusRule"]["spec"] == rules and "PodMonitor" in resources


def test_the_rendered_commands_run_a_region(kubernetes, kafka, s3_server, s3_url, tmp_path):
    """Inputs and store on S3, a password to Redis, and mutual TLS and tokens to the server."""
    inputs = place_at(f"{s3_url}/inputs")

    def export(homes):
        rows = "".join(f"{number},Lisbon,{50 + number}\n" for number in range(homes))
        inputs.write("listings.csv", f"listing_id,market,price\n{rows}".encode())
        inputs.write(
            "blocks.csv", b"listing_id,block_id,check_in,check_out\n2,x,2027-07-02,2027-07-04\n"
        )
        inputs.write("as-of.txt", datetime.now(UTC).isoformat().encode())

    authority = trustme.CA()
    issued, both = authority.issue_cert(LOOPBACK), tmp_path / "caller.pem"
    authority.issue_cert("web").private_key_and_cert_chain_pem.write_to_path(both)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    pems = {"tls.crt": issued.cert_chain_pems[0], "tls.key": issued.private_key_pem}
    pems["ca.crt"] = authority.cert_pem
    kubernetes.add_secret("tls", {name: pem.bytes().decode() for name, pem in pems.items()})
    kubernetes.add_secret("coview-access", {"read-token": READ, "write-token": WRITE})
    kubernetes.add_secret("services", s3_server.environment | {"COVIEW_REDIS_PASSWORD": "of-redis"})

    redis = RedisServer(tmp_path / "redis", password="of-redis")
    ports = {name: free_port() for name in ("grpc", "http", "health", "metrics")}
    values = {
        "store": f"{s3_url}/store",
        "kafka": kafka.hosts,
        "redis": f"redis://{LOOPBACK}:{redis.port}/0",
        "listenAddress": LOOPBACK,
        "mutualTls": True,
        "secrets": {"services": "services", "tls": "tls"},
        "server": {"ports": ports},
        "consumer": {"ports": {"metrics": free_port()}},
        "settings": {
            "kafka_api_version": "2.3",
            "today": str(TODAY),
            "release_poll_seconds": 0.5,
            "max_wait_seconds": 60,
            "listings": [f"{inputs.url}/listings.csv"],
            "blocks": [f"{inputs.url}/blocks.csv"],
            "as_of_file": f"{inputs.url}/as-of.txt",
        },
        **{job: {"enabled": True} for job in ("build", "reconcile", "prune")},
    }
    (tmp_path / "values.json").write_text(json.dumps(values))
    succeeds(kubernetes.helm("install", "coview", CHART, "-f", tmp_path / "values.json"))

    def pod(kind, name, ready=lambda: True):
        spec = pod_of(kubernetes.get(kind, f"coview-{name}"))["spec"]
        return kubernetes.pod(spec, tmp_path / name, ready), spec["containers"][0]

    def run_jobs(*names):
        jobs = [stack.enter_context(pod("batch/v1/cronjobs", name)[0]) for name in names]
        wait_until(lambda: not any(job.running for job in jobs), f"{names} to finish", 300)
        for job in jobs:
            assert job.kill() == 0, job.log.read_text()

    with ExitStack() as stack:
        stack.enter_context(redis)
        scraped = values["consumer"]["ports"]["metrics"]
        consumer, spec = pod("apps/v1/deployments", "consumer", lambda: listening(scraped))

        def readiness():
            return Api("", scraped).fetch(spec["readinessProbe"]["httpGet"]["path"]).status

        kafka.down()
        stack.callback(consumer.launch().kill)
        export(homes=8)
        run_jobs("build")
        consumer.wait_ready()
        assert readiness() == 503
        kafka.up()
        wait_until(
            lambda: readiness() == 503 and "no server of the region" in consumer.log.read_text(),
            "the consumer to miss its region's servers",
        )
        probed = Api(f"{LOOPBACK}:{ports['health']}", ports["metrics"])
        server, container = pod("apps/v1/deployments", "server", lambda: is_serving(probed.target))
        stack.enter_context(server)
        wait_until(lambda: readiness() == 200, "the consumer to be ready")
        for probe in "startupProbe", "readinessProbe", "livenessProbe":
            asked = container[probe]["grpc"]
            check = HealthCheckRequest(service=asked["service"])
            assert asked["port"] == ports["health"]
            assert probed.code("grpc", "/grpc.health.v1.Health/Check", check) == "OK"
        assert "coview_ready" in probed.fetch("/metrics").text
        assert "coview_dead_letters_total" in Api("", scraped).fetch("/metrics").text

        target, tls = f"{LOOPBACK}:{ports['grpc']}", Tls(tmp_path / "ca.pem", both, both)
        reader, writer = (
            stack.enter_context(Client(target, token=token, tls=tls, timeout=60))
            for token in (READ, WRITE)
        )
        with pytest.raises(grpc.RpcError, match="PERMISSION_DENIED"):
            reader.apply_events([book(1, "b", 2, 4)])
        writer.apply_events([book(1, "b", 2, 4)])
        export(homes=9)
        run_jobs("reconcile", "prune")
        wait_until(lambda: reader.admin.GetStatus(GetStatusRequest()).listings == 9, "the swap")
        strip = reader.similar("0", check_in=july(2), check_out=july(4))
        assert set(ids_of(strip)) == set("345678")
        kafka.down()
        wait_until(lambda: readiness() == 503, "the consumer to lose Kafka")
        kafka.up()
        assert (server.stop(), consumer.stop()) == (0, 0)
