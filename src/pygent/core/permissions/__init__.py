"""Decides whether a call is allowed, needs approval or is denied."""
