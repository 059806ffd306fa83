import gc
import sys

import pytest

from coview.server.replica import garbage


@pytest.fixture
def freezing():
    thresholds = gc.get_threshold()
    with garbage.freezing_survivors():
        yield
    gc.unfreeze()
    gc.set_threshold(*thresholds)


@pytest.mark.parametrize(("count", "is_frozen"), [(100, False), (2 * garbage._LASTING, True)])
def test_survivors_are_frozen_only_when_they_are_many(freezing, count, is_frozen):
    survivors = [[] for _ in range(count)]
    gc.collect()
    assert any(one is survivors for one in gc.get_objects()) != is_frozen


def test_no_other_thread_can_run_while_the_survivors_are_listed(freezing):
    """Python cannot finish a tuple that something else refers to, and raises SystemError."""
    survivor, references = [], []

    # Between any two instructions, where another thread could take over.
    def watch(frame, event, _):
        frame.f_trace_opcodes = True
        if frame.f_code.co_filename == garbage.__file__:
            references.append(sys.getrefcount(survivor))
        return watch

    before = sys.gettrace()
    sys.settrace(watch)
    try:
        gc.collect()
    finally:
        sys.settrace(before)
    assert len(set(references)) == 1
