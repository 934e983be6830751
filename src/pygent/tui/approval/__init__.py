"""Asks the user about a call, and lets them change it first."""
