"""Cross-validation, regularization paths, stratified samples and calibration, for every method."""
