"""Runs one task without the app: the answer or the events go to stdout, and everything else to stderr."""
