"""`python train.py ...` is `trono train ...`."""

import sys

from trono.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
