"""Bytes to typed columns: `formats` parses a file as a `Table`, and `inference` assigns each column's role and type."""
