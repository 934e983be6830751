"""Translates the files of Claude Code, Codex, Cursor and Copilot into pygent's own types."""
