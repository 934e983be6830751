"""Features: behaviour that is added to the loop and to dispatch through hooks."""
