"""Slash commands. `table.submit` takes what the user typed, in every front end."""
