"""Records what tool calls do to files, and undoes it."""
