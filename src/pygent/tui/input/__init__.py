"""What stands behind the input: history, completion, attachments, and programs of the user's."""
