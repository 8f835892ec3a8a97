"""`python -m memdeck`."""

from memdeck.cli.main import main

main()
