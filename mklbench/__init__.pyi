from .analysis.contest import Contest, Rules
from .analysis.curves import by_rule, rate_of, ruled_out, verdict
from .analysis.results import Results
from .analysis.statistics import half_width, slope_interval
from .api import compare, leaderboard, rates, recovery
from .authoring.checks import check_penalty, check_plugin
from .core.arrays import Array
from .core.errors import (
    EmptyModelWarning,
    InputError,
    RankWarning,
    SeparationWarning,
    SuspectColumnWarning,
    UnavailableError,
    UnsupportedError,
    WildValueWarning,
)
from .data.dataset import Column, Dataset, Samples, Schema
from .data.in_memory import make_dataset
from .data.in_memory.frames import UnseenLevelWarning
from .data.readers import read_dataset
from .data.source import Source
from .data.targets import Task
from .displays import EffectDisplay, PathDisplay, SelectionDisplay
from .estimators import MKLClassifier, MKLRegressor, MKLSurvival
from .extension.hooks import hookimpl
from .fitting.methods.fitted import FitPath, Fitted, KernelDetails, SolverDetails
from .fitting.methods.kernel_matrices import KernelMatrices
from .fitting.methods.lesson import Lesson
from .fitting.methods.mean import Mean
from .fitting.methods.method import Method
from .fitting.methods.scikit_learn import ScikitLearn
from .fitting.metrics import Metric
from .fitting.shares import Share, VarianceShares
from .harness.planning.designs import Design, RealData, SparseDesign, Suite
from .kernels.dictionaries import Dictionary, Repeated
from .kernels.functions import (
    Chi2,
    Cosine,
    Gaussian,
    KernelFunction,
    Laplacian,
    Linear,
    Polynomial,
    Sobolev,
    Splines,
    Tanimoto,
)
from .kernels.kernel import Kernel
from .kernels.learning import Labelled, LearningFunction
from .kernels.learnt import Matern
from .kernels.spectra import Spectra
from .kernels.spectrum import Spectrum
from .objective.formula import Components, Expression
from .objective.losses import Loss, PiecewiseQuadratic
from .objective.penalty import Adapted, Baseline, NonConvex, NullFit, Penalty, Pilot, Rows
from .objective.problem import Problem, Solution
from .objective.regulariser import Regulariser
from .objective.smooth_loss import SmoothLoss
from .objective.terms import Coupling, Terms
from .objective.theory import Assumption, Regime, Theory
from .output.report.curve_figures import error_curve
from .output.style import Picture, panels, plain_log_axis
from .output.tables import Table
from .records.board import Question, Track
from .selector import MKLSelector
from .solvers.base import Progress, Solver, Stop
from .studies.experiment import Experiment, Finding, Lab
from .studies.leaderboard.board import Board
from .tracking.saved_model import load_model

__all__ = [
    "Adapted",
    "Array",
    "Assumption",
    "Baseline",
    "Board",
    "Chi2",
    "Column",
    "Components",
    "Contest",
    "Cosine",
    "Coupling",
    "Dataset",
    "Design",
    "Dictionary",
    "EffectDisplay",
    "EmptyModelWarning",
    "Experiment",
    "Expression",
    "Finding",
    "FitPath",
    "Fitted",
    "Gaussian",
    "InputError",
    "Kernel",
    "KernelDetails",
    "KernelFunction",
    "KernelMatrices",
    "Lab",
    "Labelled",
    "Laplacian",
    "LearningFunction",
    "Lesson",
    "Linear",
    "Loss",
    "MKLClassifier",
    "MKLRegressor",
    "MKLSelector",
    "MKLSurvival",
    "Matern",
    "Mean",
    "Method",
    "Metric",
    "NonConvex",
    "NullFit",
    "PathDisplay",
    "Penalty",
    "Picture",
    "PiecewiseQuadratic",
    "Pilot",
    "Polynomial",
    "Problem",
    "Progress",
    "Question",
    "RankWarning",
    "RealData",
    "Regime",
    "Regulariser",
    "Repeated",
    "Results",
    "Rows",
    "Rules",
    "Samples",
    "Schema",
    "ScikitLearn",
    "SelectionDisplay",
    "SeparationWarning",
    "Share",
    "SmoothLoss",
    "Sobolev",
    "Solution",
    "Solver",
    "SolverDetails",
    "Source",
    "SparseDesign",
    "Spectra",
    "Spectrum",
    "Splines",
    "Stop",
    "Suite",
    "SuspectColumnWarning",
    "Table",
    "Tanimoto",
    "Task",
    "Terms",
    "Theory",
    "Track",
    "UnavailableError",
    "UnseenLevelWarning",
    "UnsupportedError",
    "VarianceShares",
    "WildValueWarning",
    "by_rule",
    "check_penalty",
    "check_plugin",
    "compare",
    "error_curve",
    "half_width",
    "hookimpl",
    "leaderboard",
    "load_model",
    "make_dataset",
    "panels",
    "plain_log_axis",
    "rate_of",
    "rates",
    "read_dataset",
    "recovery",
    "ruled_out",
    "slope_interval",
    "verdict",
]
