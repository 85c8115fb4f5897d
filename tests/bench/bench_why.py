"""What --why adds to calls that succeed quickly, and to one that it explains."""

import pathlib
import tempfile

from bench.bench_syscalls import CALLS, ROUNDS, measure_afresh
from bench.measure import interleaved, report
from support import TRACE, program


def quick_calls(output):
    for kind in "getppid", "files":
        def trial(*options):
            return lambda: float(measure_afresh(output, TRACE, *options, "-o", output,
                                                program("loops"), kind, CALLS).stdout)

        times = interleaved({"plain": trial(), "why": trial("--why")}, ROUNDS, min)
        report(f"{kind}: a traced call with --why over one without", times["why"] / times["plain"],
               "times", most=1.1)


def missing_paths(output):
    count = 20_000
    loop = f"for ((i = 0; i < {count}; i++)); do [ -e /usr/share/doc/no/such ]; done; true"
    times = interleaved({name: lambda options=options: measure_afresh(
        output, TRACE, *options, "-o", output, "bash", "-c", loop).cpu
        for name, options in (("plain", ()), ("why", ("--why",)))}, 3, min)
    report("CPU time to explain a missing path", (times["why"] - times["plain"]) * 1e6 / count, "us")


def main():
    with tempfile.TemporaryDirectory() as folder:
        quick_calls(pathlib.Path(folder) / "trace")
        missing_paths(pathlib.Path(folder) / "trace")
