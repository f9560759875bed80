"""Runs the command line as `python -m nearmost`."""

from nearmost._cli import main

main()
