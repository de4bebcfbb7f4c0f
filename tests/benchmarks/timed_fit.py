"""A tuned default fit's CPU seconds and accuracy. Any release can run it."""

import json
import pickle
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from mklbench import MKLClassifier

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    x, y, groups, train, test = pickle.loads(Path(sys.argv[1]).read_bytes())
    noise = np.random.default_rng(0).random((150, 4))
    MKLClassifier().fit(noise, noise[:, 0] > noise[:, 1])  # loads the compiled code
    began = time.process_time()
    model = MKLClassifier(groups=groups).fit(x[train], y[train])
    print(json.dumps([time.process_time() - began, model.score(x[test], y[test])]))
