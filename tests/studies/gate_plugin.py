"""A plugin through which tests stop a study at a known point, or kill or hang its worker."""

import os
import signal
import sys
import time
from pathlib import Path

from sklearn.tree import ExtraTreeClassifier

from mklbench import Penalty, ScikitLearn, Terms, hookimpl


class Gated(Penalty):
    """l1, which waits while the file `gate` exists, and leaves its process id beside it."""

    name = "gated"
    gate: str = ""
    fault: str = ""

    def formula(self, f):
        return f.rkhs

    def regulariser(self, spectra):
        if self.fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "exit":
            sys.exit("bad setting")
        if self.fault == "stall":
            time.sleep(999)
        return Terms(spectra, slope=1)

    def lam_max(self, null):
        while self.fault == "hang" or (self.gate and Path(self.gate).exists()):
            if self.gate:
                Path(f"{self.gate}-{os.getpid()}").touch()
            time.sleep(0.05)


class Tree(ScikitLearn):
    """A tree of random splits"""

    name = "tree"

    def estimator(self, lesson):
        return ExtraTreeClassifier()


@hookimpl
def mklbench_methods():
    return [Tree]


@hookimpl
def mklbench_penalties():
    return [Gated]
