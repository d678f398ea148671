"""Linear separability with proofs, and exact linear classifiers, over HTTP."""

__version__ = "0.2.0"
