"""Subcommands: each public module holds one, as `command`, and gets the global `Options` as its object."""
