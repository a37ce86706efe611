"""An IPython kernel that dies with the process that started it: `python kernel_main.py PID ...`.

It imports nothing of mobex, so that it is watching from its first moment.
"""

import gc
import os
import sys
import threading
import time


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    # The whole group, since PyTensor may have a compiler running.
    os.killpg(0, 9)


if __name__ == "__main__":
    parent = int(sys.argv.pop(1))
    if os.name == "posix":  # On Windows, ipykernel's own watch is sound.
        threading.Thread(target=_follow, args=[parent], daemon=True).start()
    # At Python's default, a sixth of the time that imports and figures take goes to collecting.
    gc.set_threshold(20_000)
    # This folder's modules must not shadow any others.
    del sys.path[0]
    # As in mobex's command.
    sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]
    from ipykernel.kernelapp import launch_new_instance

    launch_new_instance()
