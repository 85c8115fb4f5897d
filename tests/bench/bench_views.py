"""What filters, summaries and tables cost in weft itself, and that their memory stays flat."""

import pathlib
import tempfile

from bench.measure import interleaved, measure, report
from support import TRACE, program

CHORES = program("chores_anyabi")
ROUNDS = 100_000
CALLS = ROUNDS * 2.5

TABLES = [["--by", "file"], ["--by", "process,peer"], ["--by", "syscall,errno"], ["--tree"], ["--leaks"], ["--top"]]


def tables(folder):
    """Each table against the lines, on replays of a copy through a pipe in small pieces."""
    for name, count in ("few", 10_000), ("many", 100_000):
        measure(TRACE, "record", "-q", "--lossless", "-o", folder / name, "sh", "-c",
                f"dd if=/dev/zero bs=64 count={count} status=none | dd of=/dev/null bs=64 status=none")

    def replay(name, options):
        return measure(TRACE, "-i", folder / name, "-o", "/dev/null", *options)

    times = interleaved({" ".join(options): lambda options=options: replay("many", options).cpu
                         for options in [[], *TABLES]}, 3, min)
    for options in TABLES:
        name = " ".join(options)
        report(f"{name}: CPU time over that of the lines", times[name] / times[""], "x", most=1)
        report(f"{name}: peak memory, 400,000 calls over 40,000",
               replay("many", options).resident / replay("few", options).resident, "x", most=1.1)


def main():
    with tempfile.TemporaryDirectory() as folder:
        tables(pathlib.Path(folder))
    for what, options in ("in the kernel", []), ("in weft", ["--max-events", 10**12]):
        # The smallest ring, since its pages count as resident.
        few, many = (measure(TRACE, "-s", "-m", 16, "-o", "/dev/null", *options,
                             CHORES, "count", count)
                     for count in (40_000, 2_000_000))
        report(f"-s counted {what}: peak memory, 5 million calls over 100,000",
               many.resident / few.resident, "x", most=1.1)
    with tempfile.TemporaryDirectory() as folder:
        data = pathlib.Path(folder) / "count.data"
        measure(TRACE, "record", "-o", data, CHORES, "count", ROUNDS)
        cases = {
            "-s": [],
            "-s --failure": ["--failure"],
            "-s --filter 'fd < 0 && ret < 0'": ["--filter", "fd < 0 && ret < 0"],
            "-s -P /etc/": ["-P", "/etc/"],
        }
        times = interleaved({name: lambda options=options:
                             measure(TRACE, "-i", data, "-s", "-o", "/dev/null", *options).cpu
                             for name, options in cases.items()}, 3)
        for name, seconds in times.items():
            report(f"replay with {name}: CPU time for each call", seconds / CALLS * 1e9, "ns")
