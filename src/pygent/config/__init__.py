"""Settings: what they are, where they are read from, and the project that they belong to."""
