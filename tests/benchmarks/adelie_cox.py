"""Times adelie's Cox path. It needs numpy < 2, so this runs in an environment of its own.

The arguments are a file of inputs, a file for the results, and a tolerance.
"""

import sys
import time

import adelie
import numpy as np

if __name__ == "__main__":
    given, tol = np.load(sys.argv[1]), float(sys.argv[3])
    x, (times, events), starts = np.asfortranarray(given["x"]), given["y"].T.copy(), given["starts"]
    settings = {"groups": starts, "penalty": np.ones(len(starts)), "lmda_path": given["lams"]}
    settings |= {"intercept": False, "early_exit": False, "progress_bar": False}
    began = time.process_time()
    glm = adelie.glm.cox(np.zeros(len(x)), times, events, tie_method="breslow")
    state = adelie.grpnet(x, glm, tol=tol, irls_tol=tol, **settings)
    np.savez(sys.argv[2], seconds=time.process_time() - began, v=state.betas.toarray())
