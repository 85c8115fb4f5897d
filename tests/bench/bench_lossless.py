"""What --lossless costs while weft keeps up, and that it loses nothing when weft does not."""

import functools
import subprocess
import time

from bench.measure import interleaved, measure, report
from support import TRACE, WEFT, program

LOOPS = program("loops")
CALLS, THREADS = 20_000_000, 64
NAP_EVERY, NAP = 128 << 20, 1


def cost_of_a_call(kind, *options):
    """The loop is short enough to fit in the rings."""
    return float(measure(TRACE, "-o", "/dev/null", *options, LOOPS, kind, 16000).stdout.split()[0])


def start_time(*words):
    return measure(*words, "-o", "/dev/null", "true").wall * 1000


def calls_through_a_reader_that_sleeps():
    """Counts the lines that end a call."""
    weft = subprocess.Popen([TRACE, "--lossless", "-e", "getppid", LOOPS, "getppid", str(CALLS),
                             str(THREADS)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    calls, since_nap = 0, NAP_EVERY
    while text := weft.stderr.read(1 << 20) + weft.stderr.readline():
        calls += text.count(b" = ")
        if (since_nap := since_nap + len(text)) > NAP_EVERY:
            since_nap = 0
            time.sleep(NAP)
    if weft.wait():
        raise RuntimeError(f"trace exited with {weft.returncode}")
    return calls


def main():
    for kind in "bursts", "files":
        costs = interleaved({name: functools.partial(cost_of_a_call, kind, *options) for name, options
                             in {"plain": [], "lossless": ["--lossless"]}.items()}, 15, min)
        report(f"--lossless, {kind}: more cost a call while weft keeps up",
               (costs["lossless"] / costs["plain"] - 1) * 100, "%", most=10)
    starts = interleaved({"plain": functools.partial(start_time, TRACE),
                          "lossless": functools.partial(start_time, TRACE, "--lossless"),
                          "strace": functools.partial(start_time, WEFT, "strace")}, 15)
    report("--lossless: more time to trace true", starts["lossless"] - starts["plain"], "ms")
    report("weft strace true", starts["strace"], "ms")
    report(f"--lossless: lost of {CALLS:,} calls, {THREADS} threads, a reader that sleeps",
           abs(CALLS - calls_through_a_reader_that_sleeps()), "calls", most=0)
