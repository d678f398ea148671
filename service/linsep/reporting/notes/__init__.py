"""The notes of a model or a verdict, with one module for each subject."""
