"""Behaviour that attaches to the loop and to dispatch at their named points."""
