"""Signing in to a model provider."""
