"""Lets `python -m pygent` stand in for `pygent`."""

from pygent.cli import main

main(prog_name="pygent")
