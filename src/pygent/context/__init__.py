"""Builds the model's context: the system prompt, memory, compaction and code intelligence."""
