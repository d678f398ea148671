"""Assigns each column of a `Table` its role and type, independently of the file format.

`training.read_training` is the entry point for training rows: `roles` resolves the options to columns, `cell_reader`
loads them, `type_inference` determines their types, `row_selection` drops rows, and a recipe is learned.
`prediction_input` is the entry point for an existing model: `matching` finds its columns, and its recipe is applied.
"""
