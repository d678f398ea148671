"""Shared code for the formats that are parsed with Arrow.

`cells` converts Arrow columns to `Cells`. `typed` opens a file that has an Arrow schema as a `Table`.
"""
