"""The process around the command line. Its start and its end are added to every run."""

import gc
import os
import sys
from contextlib import suppress

from ..runner.process.signals import take_over
from . import late_methods


def run() -> None:
    # Loading modules makes a great many objects and no garbage.
    gc.set_threshold(100_000, 20, 100)
    late_methods.install()
    # Once it has freed so large a block, glibc keeps smaller ones for reuse. Until then it gives
    # each request's buffers back to the kernel, which has to map and clear them again.
    bytes(4 << 20)
    # Started from within a run, or from a shell that has the variables of `serve`.
    if cover := sys.modules.get("wiretape_cover"):
        cover.uncover()
    from .main import main

    try:
        take_over()
        main(prog_name="wiretape")
    except SystemExit as stop:
        # Every file is closed by now, and freeing all objects one by one takes a tenth of a second.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(int(stop.code or 0))


if __name__ == "__main__":
    run()
