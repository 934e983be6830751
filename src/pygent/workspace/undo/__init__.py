"""Records what calls do to files, and takes it back."""
