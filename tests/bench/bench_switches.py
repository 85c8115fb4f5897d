"""What --why adds to a context switch, beside empty programs on the scheduler's tracepoints."""

import os

from bench.measure import interleaved, measure, report
from support import BUILD, TRACE, program

LOOP = ["chrt", "--fifo", 1, "taskset", "-c", max(os.sched_getaffinity(0)),
        program("loops"), "switches", 100_000]
# Each switch is in a read. The loop's calls are quick, so no trace prints anything.
TRACES = {
    "outside the trace": ["-e", "read", "--no-inherit", "sh", "-c", '"$@"; true', "sh"],
    "in a traced call": ["-e", "read"],
}


def main():
    for name, words in TRACES.items():
        tracer = [TRACE, "-o", os.devnull, "--duration", "1s"]
        runs = {"plain": [*tracer, *words], "why": [*tracer, "--why", *words],
                "empty": [BUILD / "tests/floor", "scheduler", *tracer, *words]}
        cost = interleaved({run: lambda before=before: float(measure(*before, *LOOP).stdout)
                            for run, before in runs.items()}, 9, min)
        report(f"a switch {name}: without --why", cost["plain"], "ns")
        report(f"a switch {name}: empty programs add", cost["empty"] - cost["plain"], "ns")
        report(f"a switch {name}: --why adds", cost["why"] - cost["plain"], "ns")
        report(f"a switch {name}: what --why adds over what they add",
               (cost["why"] - cost["plain"]) / max(cost["empty"] - cost["plain"], 1), "times", most=1.5)
