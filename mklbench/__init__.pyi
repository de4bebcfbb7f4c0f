from .api import compare, rates, recovery
from .checks import check_penalty
from .data import Array, Column, Dataset, Samples, Schema
from .designs import Design, RealData, SparseDesign, Suite
from .errors import EmptyModelWarning, InputError, UnsupportedError
from .estimators import MKLClassifier, MKLRegressor
from .experiment import Experiment, Finding, Lab
from .formula import Components, Expression
from .hooks import hookimpl
from .kernels.dictionaries import Dictionary, Repeated
from .kernels.functions import (
    Gaussian,
    KernelFunction,
    Laplacian,
    Linear,
    Polynomial,
    Sobolev,
    Splines,
)
from .kernels.kernel import Kernel
from .losses import Loss, PiecewiseQuadratic
from .metrics import Metric
from .penalty import Baseline, NonConvex, NullFit, Penalty
from .problem import Problem, Solution
from .readers import read_dataset
from .regulariser import Regulariser
from .solvers.base import Progress, Solver, Stop
from .source import Source
from .spectra import Spectra
from .terms import Coupling, Terms
from .theory import Regime, Theory

__all__ = [
    "Array",
    "Baseline",
    "Column",
    "Components",
    "Coupling",
    "Dataset",
    "Design",
    "Dictionary",
    "EmptyModelWarning",
    "Experiment",
    "Expression",
    "Finding",
    "Gaussian",
    "InputError",
    "Kernel",
    "KernelFunction",
    "Lab",
    "Laplacian",
    "Linear",
    "Loss",
    "MKLClassifier",
    "MKLRegressor",
    "Metric",
    "NonConvex",
    "NullFit",
    "Penalty",
    "PiecewiseQuadratic",
    "Polynomial",
    "Problem",
    "Progress",
    "RealData",
    "Regime",
    "Regulariser",
    "Repeated",
    "Samples",
    "Schema",
    "Sobolev",
    "Solution",
    "Solver",
    "Source",
    "SparseDesign",
    "Spectra",
    "Splines",
    "Stop",
    "Suite",
    "Terms",
    "Theory",
    "UnsupportedError",
    "check_penalty",
    "compare",
    "hookimpl",
    "rates",
    "read_dataset",
    "recovery",
]
