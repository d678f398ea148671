"""linsep inside scikit-learn, with no server. It needs the extra `sklearn`."""

from linsep.estimator.classifier import LinsepClassifier
from linsep.estimator.separation import separability

__all__ = ["LinsepClassifier", "separability"]
