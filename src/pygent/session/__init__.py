"""Stores sessions on disk."""
