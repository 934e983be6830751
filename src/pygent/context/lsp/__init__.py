"""A client of the Language Server Protocol."""
