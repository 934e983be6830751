"""Runs many tasks, each in its own clone and process, on this machine or on a Ray cluster."""
