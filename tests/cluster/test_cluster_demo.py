import json
import subprocess
from subprocess import DEVNULL, PIPE

from coview.lab.services.cluster import COVIEW


def test_the_cluster_demo_does_its_three_things_and_exits_with_no_terminal(tmp_path):
    command = [*COVIEW, "demo", "--cluster", "--json"]
    with subprocess.Popen(command, stdin=DEVNULL, stdout=PIPE, cwd=tmp_path) as demo:
        try:
            said, _ = demo.communicate()
        finally:
            # Not killed, so that it stops its regions.
            demo.terminate()
    assert demo.returncode == 0
    swap, failover = (json.loads(said)[step] for step in ("swap", "failover"))
    assert set(swap["answers"]) == {swap["before"], swap["after"]} and len(swap["answers"]) == 2
    assert set(failover["answers"]) == {"east", "west"} and failover["agree"]
    assert swap["failed_calls"] == failover["failed_calls"] == 0
