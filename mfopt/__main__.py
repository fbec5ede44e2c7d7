"""`python -m mfopt`."""

from mfopt.cli.app import main

main()
