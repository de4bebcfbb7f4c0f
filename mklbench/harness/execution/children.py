"""What all of a study's child processes have in common: how they start, and how they end."""

import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress

import psutil

from mklbench.core.garbage import collect_seldom
from mklbench.core.threads import ONE_THREAD

PARENT_POLL_SECONDS = 0.2


def may_fork() -> bool:
    """Whether a child may be forked, and so share this process's imports and data.

    That is safe only on Linux, and only while no other thread could be holding a lock.
    """
    blas_has_one_thread = ONE_THREAD.items() <= os.environ.items()
    return sys.platform == "linux" and blas_has_one_thread and psutil.Process().num_threads() == 1


def become_child(parent: int) -> None:
    """Set up this process to leave Ctrl-C to its parent, and to end when that does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    collect_seldom()
    gc.freeze()  # or a collection would write to, and so copy, the pages shared with the parent
    threading.Thread(target=_follow_parent, args=(parent,), daemon=True).start()


def _follow_parent(parent: int) -> None:
    """Wait until the parent has gone, and then end this process."""
    while os.getppid() == parent and psutil.pid_exists(parent):
        time.sleep(PARENT_POLL_SECONDS)
    kill_with_children(os.getpid())


def kill_with_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
