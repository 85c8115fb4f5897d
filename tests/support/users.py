"""Runs weft as an ordinary user, who may not be able to reach the build folder."""

import atexit
import functools
import os
import pathlib
import shutil
import tempfile

NOBODY = 65534
# Options for Case.command() and Case.start().
AS_ORDINARY_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


@functools.cache
def public_copy(path):
    folder = pathlib.Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    folder.chmod(0o755)
    return shutil.copy(path, folder)


def hand_over(folder):
    if AS_ORDINARY_USER:
        os.chown(folder, NOBODY, NOBODY)
