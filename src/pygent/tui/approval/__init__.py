"""Asks the user to approve a call, and lets them edit it first."""
