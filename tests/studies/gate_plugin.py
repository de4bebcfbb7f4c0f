"""A plugin through which tests stop a study at a known point, or kill or hang its worker."""

import os
import time
from pathlib import Path

from mklbench import Penalty, Terms, hookimpl


class Gated(Penalty):
    """l1, which waits while the file `gate` exists, and leaves its process id beside it."""

    name = "gated"
    gate: str = ""
    fault: str = ""

    def formula(self, f):
        return f.rkhs

    def regulariser(self, spectra):
        return Terms(spectra, slope=1)

    def lam_max(self, null):
        if self.fault == "die":
            os._exit(1)
        while self.fault == "hang" or (self.gate and Path(self.gate).exists()):
            if self.gate:
                Path(f"{self.gate}-{os.getpid()}").touch()
            time.sleep(0.05)


@hookimpl
def mklbench_penalties():
    return [Gated]
