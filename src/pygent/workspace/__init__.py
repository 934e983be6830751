"""Access to the user's files and processes."""
