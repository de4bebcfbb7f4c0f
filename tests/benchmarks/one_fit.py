"""Fits one default model in a process of its own, and prints its cost and its error as JSON.

    python one_fit.py SPLIT.pickle mklbench|catboost THREADS

An error is the RMSE, or for classes the root of the Brier score.
"""

import json
import pickle
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np


def make(library, x, is_classes, threads):
    if library == "catboost":
        import catboost

        kind = catboost.CatBoostClassifier if is_classes else catboost.CatBoostRegressor
        texts = list(x.select_dtypes(exclude="number"))
        return kind(cat_features=texts, thread_count=1, verbose=False, allow_writing_files=False)
    import mklbench

    kind = mklbench.MKLClassifier if is_classes else mklbench.MKLRegressor
    noise = np.random.default_rng(0).random((150, 40))
    kind().fit(noise, noise[:, 0] > noise[:, 1])  # loads the compiled code
    return kind() if threads == 1 else kind(n_jobs=threads)


def main(split, library, threads):
    warnings.simplefilter("ignore")
    x, new, y, truth = pickle.loads(Path(split).read_bytes())
    is_classes = y.dtype.kind == "i"
    model = make(library, x, is_classes, int(threads))
    began, cpu_began = time.perf_counter(), time.process_time()
    model.fit(x, y)
    cost = {"wall": time.perf_counter() - began, "seconds": time.process_time() - cpu_began}
    if is_classes:
        misses = model.predict_proba(new) - np.eye(y.max() + 1)[truth]
    else:
        misses = model.predict(new) - truth
    error = float(np.sqrt(np.sum(misses**2) / len(truth)))
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(json.dumps(cost | {"error": error, "gigabytes": gigabytes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
