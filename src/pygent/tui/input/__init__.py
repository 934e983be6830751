"""Support for the input: history, completion, mentions, and the user's editor and clipboard."""
