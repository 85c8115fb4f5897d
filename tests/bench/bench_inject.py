"""What --inject costs a command: in the calls that no rule names, and in those that one does."""

import functools
import subprocess

from bench.measure import interleaved, report
from support import TRACE, program

ROUNDS = 5


def call_time(calls, *options):
    words = [TRACE, "-o", "/dev/null", *options, program("loops"), "bursts", calls]
    return float(subprocess.run(list(map(str, words)), capture_output=True, check=True).stdout)


def main():
    for name, selection in ("traced", []), ("not selected", ["-e", "fsync"]):
        rules = {"plain": [], "injecting": ["--inject", "fsync:error=EIO"]}
        times = interleaved({key: functools.partial(call_time, 100_000, *selection, *rule)
                             for key, rule in rules.items()}, ROUNDS, min)
        report(f"--inject fsync adds to a getppid that is {name}", times["injecting"] - times["plain"], "ns",
               most=100)
    report("an injected getppid takes", call_time(5000, "--inject", "getppid:retval=1") / 1000, "µs")
