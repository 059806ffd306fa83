"""A real kube-apiserver on loopback, helm against it, and a stand-in for the kubelet."""

import base64
import json
import math
import os
import ssl
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

import trustme

from coview.lab.services.process import LOOPBACK, Process, free_port, listening
from coview.lab.services.programs import program

CHART = Path(__file__).parents[2] / "helm"
_TOKEN = "test-administrator"


class Kubernetes(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._authority = folder, trustme.CA()
        self._url = f"https://{LOOPBACK}:{free_port()}"

    def start(self):
        folder, etcd = self._folder, free_port()
        issued = self._authority.issue_cert(LOOPBACK)
        issued.cert_chain_pems[0].write_to_path(folder / "server.crt")
        issued.private_key_pem.write_to_path(folder / "server.key")
        self._authority.cert_pem.write_to_path(folder / "ca.crt")
        (folder / "tokens.csv").write_text(f"{_TOKEN},admin,1,system:masters\n")
        etcd_url, peer_url = (f"http://{LOOPBACK}:{port}" for port in (etcd, free_port()))
        etcd_flags = {
            "listen-client-urls": etcd_url,
            "advertise-client-urls": etcd_url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": f"default={peer_url}",
            "unsafe-no-fsync": "true",
        }
        server_flags = {
            "etcd-servers": etcd_url,
            "bind-address": LOOPBACK,
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",
            "secure-port": self._url.rpartition(":")[2],
            "tls-cert-file": "server.crt",
            "tls-private-key-file": "server.key",
            "token-auth-file": "tokens.csv",
            "service-account-issuer": self._url,
            "service-account-key-file": "server.key",
            "service-account-signing-key-file": "server.key",
            "service-cluster-ip-range": "10.0.0.0/24",
        }
        self._run(program("etcd"), etcd_flags, lambda: listening(etcd))
        self._run(program("kube-apiserver", "kubernetes-server"), server_flags, self._is_ready)
        return self

    def call(self, path, body=None):
        headers = {"Authorization": f"Bearer {_TOKEN}", "Content-Type": "application/json"}
        asked = urllib.request.Request(
            self._url + path, body and json.dumps(body).encode(), headers
        )
        context = ssl.create_default_context(cafile=self._folder / "ca.crt")
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        with urllib.request.build_opener(*handlers).open(asked, timeout=60) as reply:
            return json.load(reply)

    def get(self, kind, name=""):
        """`kind` is like v1/secrets or apps/v1/deployments."""
        group, _, plural = kind.rpartition("/")
        root = "/api" if group == "v1" else "/apis"
        return self.call(f"{root}/{group}/namespaces/default/{plural}/{name}")

    def add_secret(self, name, texts):
        secret = {"metadata": {"name": name}, "stringData": texts}
        self.call("/api/v1/namespaces/default/secrets", secret)

    def helm(self, *words):
        access = ["--kube-apiserver", self._url, "--kube-token", _TOKEN]
        return helm(self._folder, *words, *access, "--kube-ca-file", self._folder / "ca.crt")

    def pod(self, spec, root, ready=lambda: True):
        """The process that a kubelet would start, with its mounts made under `root`."""
        (container,) = spec["containers"]
        volumes, mounts = {volume["name"]: volume for volume in spec["volumes"]}, {}
        for mount in container["volumeMounts"]:
            folder = mounts[mount["mountPath"]] = root / mount["name"]
            folder.mkdir(parents=True)
            for name, text in self._files(volumes[mount["name"]]).items():
                (folder / name).write_text(text)

        def moved(text):
            path = next((path for path in mounts if path in text), None)
            return text.replace(path, str(mounts[path])) if path else text

        environment = {}
        for source in container.get("envFrom", ()):
            environment |= self._secret(source["secretRef"]["name"])
        for variable in container["env"]:
            if source := variable.get("valueFrom", {}).get("secretKeyRef"):
                environment[variable["name"]] = self._secret(source["name"])[source["key"]]
            elif source := variable.get("valueFrom", {}).get("resourceFieldRef"):
                kind, name = source["resource"].split(".")
                amount = container["resources"][kind][name]
                whole = math.ceil(int(amount[:-1]) / 1000) if amount.endswith("m") else amount
                environment[variable["name"]] = str(whole)
            else:
                environment[variable["name"]] = moved(variable["value"])
        # The suite's own compiled kernels, in place of a minute of compiling for each pod.
        environment["NUMBA_CACHE_DIR"] = os.environ.get("NUMBA_CACHE_DIR", "")
        (command,) = container["command"]
        words = [Path(sys.executable).with_name(command), *map(moved, container["args"])]
        return Process(words, root / "pod.log", ready, environment)

    def _files(self, volume):
        if "configMap" in volume:
            return self.get("v1/configmaps", volume["configMap"]["name"])["data"]
        return self._secret(volume["secret"]["secretName"]) if "secret" in volume else {}

    def _secret(self, name):
        data = self.get("v1/secrets", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def _run(self, binary, flags, ready):
        command = [binary, *(f"--{name}={value}" for name, value in flags.items())]
        self.enter_context(Process(command, self._folder / f"{binary.name}.log", ready))

    def _is_ready(self):
        with suppress(OSError):
            return self.get("v1/services", "kubernetes")


def helm(folder, *words):
    """It sees no cluster, configuration or cache of the user's."""
    homes = {f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
    environment = {"HOME": str(folder), "KUBECONFIG": os.devnull, **homes}
    command = [program("helm", "kubernetes-helm"), *map(str, words)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)
