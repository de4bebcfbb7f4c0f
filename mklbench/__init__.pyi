from .analysis.curves import verdict
from .analysis.results import Results
from .analysis.statistics import half_width, slope_interval
from .api import compare, rates, recovery
from .checks import check_penalty
from .data import Array, Column, Dataset, Samples, Schema, Task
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
from .output.style import Picture, panels, plain_log_axis
from .output.tables import Table
from .penalty import Baseline, NonConvex, NullFit, Penalty
from .problem import Problem, Solution
from .readers import read_dataset
from .regulariser import Regulariser
from .solvers.base import Progress, Solver, Stop
from .source import Source
from .spectra import Spectra
from .terms import Coupling, Terms
from .theory import Regime, Theory
from .tracking.saved_model import load_model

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
    "Picture",
    "PiecewiseQuadratic",
    "Polynomial",
    "Problem",
    "Progress",
    "RealData",
    "Regime",
    "Regulariser",
    "Repeated",
    "Results",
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
    "Table",
    "Task",
    "Terms",
    "Theory",
    "UnsupportedError",
    "check_penalty",
    "compare",
    "half_width",
    "hookimpl",
    "load_model",
    "panels",
    "plain_log_axis",
    "rates",
    "read_dataset",
    "recovery",
    "slope_interval",
    "verdict",
]
