"""What pygent knows of the code: symbols, imports, syntax errors and a map."""
