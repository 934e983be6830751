"""Drafts: complete private copies of a project, which appear at the project's own path."""
