"""`python -m simreal_ros.bringup.child PARENT_ID NODE ...` runs a node that outlives no parent.

NODE is its name, or the path of its executable, as launch appends it to a prefix.
"""

import ctypes
import os
import runpy
import signal
import sys
from pathlib import Path

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    parent, node = int(sys.argv.pop(1)), Path(sys.argv.pop(1)).name
    # SIGTERM, not SIGKILL: a node answers it by stopping the arm and handing it over.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))
    if os.getppid() == parent:
        runpy.run_module(f"simreal_ros.nodes.{node}", run_name="__main__", alter_sys=True)
