"""`python -m coview.cli`, the same as `coview`."""

import sys

from coview.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
