"""`python -m lmmcheck` is the `lmmcheck` command."""

import sys

from lmmcheck.cli import main

if __name__ == "__main__":
    sys.exit(main())
