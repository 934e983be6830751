"""Runs the command line for `python -m pygent`."""

from pygent.cli import main

main(prog_name="pygent")
