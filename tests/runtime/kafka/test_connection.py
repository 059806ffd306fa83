import threading

import pytest

from coview.core.errors import UnavailableError
from coview.runtime.kafka.connection import open_admin, open_consumer
from coview.runtime.kafka.settings import KafkaSettings
from tests.support.region import eventually


@pytest.mark.parametrize("connect", [open_admin, open_consumer])
def test_a_failed_connection_leaves_no_thread_behind(kafka, connect):
    kafka.down()
    before = set(threading.enumerate())
    with pytest.raises(UnavailableError, match="cannot be reached"):
        connect(KafkaSettings(kafka=kafka.hosts), bootstrap_timeout_ms=50)
    eventually(lambda: set(threading.enumerate()) <= before)
