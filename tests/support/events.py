"""What the tests of tracepoints, markers and the perf backend share."""

import re

import support

MAKER = support.program("event_maker")
MARK = "syscalls:sys_enter_getpgid"
BASE = 10000000


def marks(lines):
    """The number of each mark of event_maker's, in order."""
    return [int(found[1]) - BASE for line in lines
            if (found := re.search(r"(?<!continued\]: )getpgid\(pid: (1\d{7})\)", line))]


def lost(lines):
    return sum(int(found[1]) for line in lines if (found := re.search(r"LOST (\d+) event", line)))


def bodies(lines):
    """Each line without its time, duration and task."""
    return [re.sub(r"^ *[\d.]+ (\( *([\d.]+ ms)?\): )?\S+/\d+ +", "", line) for line in lines]
