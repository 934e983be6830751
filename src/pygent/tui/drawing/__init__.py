"""How text, Markdown, diffs and calls become lines on the screen."""
