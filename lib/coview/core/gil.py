"""What serving needs of the interpreter."""

import sys

from coview.core.errors import CoviewError


def require_gil() -> None:
    """The index has no locks: a kernel holds the GIL, and so never sees half of a write."""
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        raise CoviewError(
            "coview cannot serve on a Python without the GIL, which keeps requests from seeing "
            "half of a change to the calendar. Set PYTHON_GIL=1, or use a standard build."
        )
