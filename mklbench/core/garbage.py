"""For our own processes. At its defaults, collecting takes a fifth of the imports' time."""

import atexit
import gc


def collect_seldom() -> None:
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # or leaving would search every library's objects once more
