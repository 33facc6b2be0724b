"""`python -m trono` is the `trono` command."""

from trono.cli import main

if __name__ == "__main__":
    main()
