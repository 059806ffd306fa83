"""Compiling the server's kernels into the cache on another core, while the demo builds."""

import subprocess
import sys


def compile_in_background() -> subprocess.Popen[bytes]:
    """Leaving its `with` block waits for it. If it fails, the server compiles for itself."""
    return subprocess.Popen([sys.executable, "-m", __name__], stderr=subprocess.DEVNULL)


if __name__ == "__main__":
    from coview.core.feed.warming import compile_feed
    from coview.core.strip.warming import compile_strip

    # The build compiles the kernels that read a session, and takes about as long as these.
    compile_strip(reads_sessions=False)
    compile_feed()
