"""One task with no app: the answer or the events on standard output, all else on standard error."""
