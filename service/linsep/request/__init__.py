"""The request object (`Upload`), with the parsing of its options and the limits on its size."""
