"""Code intelligence: symbols, imports, syntax errors and a repository map."""
