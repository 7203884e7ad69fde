"""`python -m tuner.search` is `python -m tuner search`."""

import sys

from tuner.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "search")
    main()
