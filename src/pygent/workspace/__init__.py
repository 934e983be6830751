"""The files and processes of the user."""
