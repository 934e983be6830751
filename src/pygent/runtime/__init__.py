"""The public `Agent`, and the wiring of its tools and features."""

from pygent.runtime.agent import Agent

__all__ = ["Agent"]
