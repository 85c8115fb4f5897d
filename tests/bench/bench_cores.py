"""How lines scale with cores: a replay on two, the merge of many rings, and the serial share."""

import math
import os
import pathlib
import tempfile

from bench.measure import interleaved, measure, report
from support import BUILD, TRACE, program

CALLS, ROUNDS = 400_000, 5
RINGS = 1, 4, 16, 64, 256


def merge():
    times = interleaved({rings: lambda r=rings: float(measure(BUILD / "tests/merge", r).stdout)
                         for rings in RINGS}, 3, min)
    for rings in RINGS:
        report(f"merge of {rings} rings: CPU time for a record", times[rings], "ns")
    for fewer in 4, 16:
        report(f"merge: 256 rings over {fewer}", times[256] / times[fewer], "times",
               most=math.log2(256) / math.log2(fewer))


def replay(folder):
    data, output = folder / "files.data", folder / "lines"
    cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
    measure(TRACE, "record", "-q", "-o", data, program("loops"), "files", CALLS)
    os.sync()

    def trial(count, *options):
        def run():
            output.unlink(missing_ok=True)
            return measure("taskset", "--cpu-list", ",".join(cpus[:count]), TRACE, "-i", data,
                           "-o", output, *options).wall
        return run

    for name in "perf", "json":
        times = interleaved({"one": trial(1, "--format", name), "two": trial(2, "--format", name),
                             "serial": trial(1, "-e", "exit_group")}, ROUNDS, min)
        report(f"replay as {name}: a line on one core", times["one"] / CALLS * 1e9, "ns")
        report(f"replay as {name}: speed on two cores over one", times["one"] / times["two"],
               "times", least=1.6)
        report(f"replay as {name}: serial share", times["serial"] / times["one"] * 100, "%")
        report(f"replay as {name}: ceiling over one core", times["one"] / times["serial"], "times")


def main():
    merge()
    with tempfile.TemporaryDirectory() as folder:
        replay(pathlib.Path(folder))
