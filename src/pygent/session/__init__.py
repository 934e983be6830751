"""The conversation on disk."""
