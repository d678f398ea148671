"""The features that a model is fitted on, including the basis of its curves."""
