"""Reads stacks from weft's JSON and from `strace -k`."""

import re

from support import ROOT

SOURCE = ROOT / "tests/e2e/programs/stack_paths.c"
PATH = ["leaf", "folded (inlined)", "middle", "outer"]


def names(line, until="main"):
    """The frames of a JSON line, up to and including `until`."""
    found = [frame.get("symbol", "?") + " (inlined)" * frame.get("inlined", False)
             for frame in line["stack"]]
    return found[:found.index(until) + 1] if until in found else found


def places(line):
    """Each real frame's file, and the address in it."""
    return [(frame.get("dso"), int(frame.get("dso_addr", "0"), 16))
            for frame in line["stack"]
            if not frame.get("inlined") and frame.get("dso") != "[python]"]


def strace_places(text):
    """(syscall, [(file, file offset)]) for each call in the output of `strace -k`."""
    calls = []
    for line in text.splitlines():
        if frame := re.fullmatch(r" > (.*?)\(.*\) \[(0x[0-9a-f]+)\]", line):
            calls[-1][1].append((frame[1], int(frame[2], 16)))
        elif call := re.match(r"(\w+)\(|---|\+\+\+", line):
            calls.append((call[1], []))
    return [call for call in calls if call[0]]
