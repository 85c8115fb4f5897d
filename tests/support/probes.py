"""What the tests of probes share."""

import contextlib
import os
import pathlib
import re
import subprocess

from support import CACHE, ROOT, WEFT

PROGRAMS = ROOT / "tests/e2e/programs"
VMLINUX = CACHE.parent / "guest-run/6.1/vmlinux"


def marked_line(source, mark):
    """The number of the line that has the comment /* MARK */."""
    lines = pathlib.Path(source).read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line)


def in_tracefs(script):
    """Runs a shell script in the root of tracefs, without mounting it for anybody else."""
    mount = "mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing"
    return subprocess.run(["unshare", "--mount", "sh", "-ec",
                           f"{mount}; cd /sys/kernel/tracing; {script}"],
                          check=True, text=True, stdout=subprocess.PIPE).stdout


def installed(containing):
    """The kernel's own lines for the probes that mention a text."""
    return [line for line in in_tracefs("cat ?probe_events").splitlines() if containing in line]


def parse_layout(text):
    """From weft's or pahole's listing: each member's offset, bit and size, and the totals."""
    # pahole repeats the definitions of nested types, in blocks that have no offset of their own.
    text = re.sub(r"(?m)^\t\w[^\n]*{\n(?:(?:\t\t.*)?\n)*\t};?\n", "", text)
    members = re.findall(r";\s*/\*\s*(\d+)(?::\s*(\d+))?\s+(\d+)\s*\*/", text)
    ending = text[text.rindex("/* size:"):].replace("cache lines", "cachelines")
    totals = {name: int(found[1]) if (found := re.search(rf"(?:\*|,) {name}: (\d+)", ending)) else 0
              for name in ("size", "cachelines", "members", "holes", "sum holes", "padding",
                           "bit holes", "sum bit holes")}
    return members, totals


@contextlib.contextmanager
def own_group():
    """A group name that no other run uses. Its probes are deleted afterwards."""
    group = f"test_{os.urandom(6).hex()}"
    try:
        yield group
    finally:
        subprocess.run([WEFT, "probe", "--quiet", "--del", f"{group}:*"], check=True)
