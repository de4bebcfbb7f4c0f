"""The scikit-learn estimators, which fit any method on the same code as the harness."""

from mklbench.estimators.classifier import MKLClassifier
from mklbench.estimators.regressor import MKLRegressor
from mklbench.estimators.survival import MKLSurvival

__all__ = ["MKLClassifier", "MKLRegressor", "MKLSurvival"]
