"""From a `Dataset` and options to fitted models and proved verdicts, as arrays. `pipeline.train_model` is the entry.

- `rows`: the canonical order and the aggregation of rows.
- `features`: the design matrix.
- `methods`: one trainer for each value of `method`.
- `model_selection`: folds, regularization paths, samples and calibration.
- `analysis`: verdicts and diagnostics, which `reporting` turns into documents.
"""
