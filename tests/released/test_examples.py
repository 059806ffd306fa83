"""Programs that follow the tutorial and the API page of 0.1.0 keep working."""

import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import trustme

from coview.cli.main import main
from coview.lab.services.cluster import COVIEW, is_serving
from coview.lab.services.process import Process, free_port, listening
from coview.lab.services.programs import program
from tests.support.catalogue import TODAY
from tests.support.manual import commands, examples, write_city

TOKEN = "a-token-that-writes"


def test_the_tutorial_and_the_api_page(released, tmp_path, monkeypatch, capsys):
    (folder := tmp_path / "site").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("COVIEW_TODAY", str(TODAY))
    write_city()
    port, http_port, tls_port = free_port(), free_port(), free_port()
    inputs = "--listings listings.csv.gz --calendar calendar.csv.gz --market Boston"
    names = {
        "east.example.com:50051": f"127.0.0.1:{tls_port}",
        "west.example.com:50051": f"127.0.0.1:{tls_port}",
        "50051": port,
        "8080": http_port,
        "LISTING_ID": "4711",
        "build ...": f"build {inputs} --currency USD --timezone America/New_York --store store",
    }
    tutorial, api = (released.folder / "docs" / name for name in ("tutorial.md", "api.md"))

    *steps, serve = commands(examples(tutorial, "sh", names), "coview")
    steps += commands(examples(api, "sh", names), "coview")
    assert " ".join(step[0] for step in steps) == "check build similar build evaluate explain"
    for step in steps:
        assert main(step) == 0, capsys.readouterr()
    assert "<html" in Path("report.html").read_text()
    Path("coview.toml").write_text(
        "\n".join(examples(tutorial, "toml", names) + examples(api, "toml", names))
    )

    today = {"COVIEW_TODAY": str(TODAY), "COVIEW_MAX_WAIT_SECONDS": "60"}
    with Process([*COVIEW, *serve], folder / "log", lambda: is_serving(f"127.0.0.1:{port}"), today):
        exec(*examples(tutorial, "python", names), {})
        path = f"{program('grpcurl').parent}{os.pathsep}{os.environ['PATH']}"
        answers = [
            json.loads(subprocess.check_output(["sh", "-c", block], env={"PATH": path}))
            for block in examples(api, "sh", names)
            if block.startswith(("curl", "grpcurl"))
        ]
        assert [len(answer.get("listings", ())) for answer in answers] == [10, 10, 0]

    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("server.pem")
    tls = ["--port", tls_port, "--tls-certificate", "server.pem", "--tls-key", "server.pem"]
    access = today | {"COVIEW_WRITE_TOKEN": TOKEN}
    with Process([*COVIEW, "serve", *tls], folder / "log", lambda: listening(tls_port), access):
        variables = {"TOKEN": TOKEN}
        for block in examples(api, "python", names):
            exec(block, variables)
        variables["client"].close()
    first, more = ({x.listing_id for x in variables[page].listings} for page in ("page", "more"))
    assert (len(variables["strip"].listings), len(first), len(more - first)) == (10, 20, 10)

    for step in ["reconcile"], ["build", "--interactions", "events/*.parquet"]:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        assert main([*step, "--as-of", now]) == 0, capsys.readouterr()
    assert main(["snapshots", "rollback"]) == 0
