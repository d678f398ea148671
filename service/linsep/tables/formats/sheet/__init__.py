"""Shared code for CSV and workbooks, whose layout is made by hand.

`layout` finds the header, using `header_detection`, and the index and padding columns. `skipped_lines` detects
comments and repeated headers, and `formula_errors` rejects the error values of spreadsheet formulas.
"""
