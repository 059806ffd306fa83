import signal
import threading
from unittest.mock import Mock

import pytest

from coview.core.errors import UnavailableError
from coview.runtime.running import keep_trying, stop_on_signals

DOWN = UnavailableError("down")


def outlast(*outcomes, **options):
    return keep_trying(Mock(side_effect=outcomes), threading.Event(), "Waiting", pause=0, **options)


def test_every_fault_is_counted_and_a_lasting_one_is_logged_once(caplog):
    failures = Mock()
    assert outlast(DOWN, DOWN, OSError("full"), "done", failures=failures) == "done"
    assert caplog.messages == ["Waiting: down", "Waiting: full"]
    assert failures.inc.call_count == 3


def test_a_fault_is_logged_again_after_a_while(caplog, monkeypatch):
    monkeypatch.setattr("coview.runtime.running._REMINDER_SECONDS", 0)
    outlast(DOWN, DOWN, None)
    assert caplog.messages == ["Waiting: down"] * 2


def test_an_unforeseen_fault_ends_the_work_or_else_is_logged_with_its_traceback(caplog):
    with pytest.raises(KeyError):
        outlast(KeyError())
    outlast(KeyError(), DOWN, None, survives=Exception)
    assert [bool(record.exc_info) for record in caplog.records] == [True, False]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_wait(number):
    handlers = {each: signal.getsignal(each) for each in (signal.SIGTERM, signal.SIGINT)}

    def work():
        signal.raise_signal(number)
        raise DOWN

    try:
        assert keep_trying(work, stop_on_signals(), "Waiting", pause=60) is None
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
