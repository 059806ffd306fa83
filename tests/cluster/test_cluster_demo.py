import json
import subprocess

from coview.lab.services.cluster import COVIEW


def test_the_cluster_demo_does_its_three_things_and_exits_with_no_terminal(tmp_path):
    command = [*COVIEW, "demo", "--cluster", "--json"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr.decode()
    swap, failover = (json.loads(done.stdout)[step] for step in ("swap", "failover"))
    assert set(swap["answers"]) == {swap["before"], swap["after"]} and len(swap["answers"]) == 2
    assert set(failover["answers"]) == {"east", "west"} and failover["agree"]
    assert swap["failed_calls"] == failover["failed_calls"] == 0
