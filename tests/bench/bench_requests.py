"""What tracing adds to an io_uring request, beside what it adds to the same syscall."""

import pathlib
import tempfile
import time

from bench.measure import interleaved, measure, report
from support import BUILD, TRACE, program

LOOP = BUILD / "tests/ring_loop"
READS, ROUNDS = 128_000, 9
DEPTHS = {0: "pread64", 1: "uring:read", 128: "uring:read"}


def costs(output, *options):
    """The time that the loop itself loses."""
    def trial(depth, is_traced):
        def run():
            output.unlink(missing_ok=True)
            tracer = [TRACE, "-o", output, "-e", DEPTHS[depth], *options] if is_traced else []
            return float(measure(*tracer, LOOP, depth, READS).stdout)
        return run

    times = interleaved({(depth, is_traced): trial(depth, is_traced) for depth in DEPTHS
                         for is_traced in (False, True)}, ROUNDS, min)
    added = {depth: times[depth, True] - times[depth, False] for depth in DEPTHS}
    name = " ".join(options) or "lines"
    report(f"{name}: added to a pread64", added[0], "ns")
    for depth in 1, 128:
        report(f"{name}: a request at depth {depth} over that", added[depth] / added[0], "times", most=1.5)


def own_time(output):
    def trial(depth, count):
        def run():
            output.unlink(missing_ok=True)
            done = measure(TRACE, "-o", output, "-e", DEPTHS[depth], "bash", "-c",
                           f"{LOOP} {depth} {count} >/dev/null; times")
            minutes_and_seconds = [word.rstrip("s").split("m") for word in done.stdout.split()]
            return done.cpu - sum(60 * int(m) + float(s) for m, s in minutes_and_seconds)
        return run

    many = 8 * READS
    times = interleaved({(depth, count): trial(depth, count) for depth in DEPTHS for count in (128, many)}, 3, min)
    each = {depth: (times[depth, many] - times[depth, 128]) * 1e9 / many for depth in DEPTHS}
    report("weft's own CPU time for a pread64", each[0], "ns")
    for depth in 1, 128:
        report(f"for a request at depth {depth} over that", each[depth] / each[0], "times", most=1.5)


def memory():
    resident = {count: measure(TRACE, "-o", "/dev/null", "-e", "uring:read", LOOP, 128, count).resident / 1024
                for count in (1_000_000, 10_000_000)}
    report("resident after 1 million requests", resident[1_000_000], "MiB")
    report("after 10 million over that", resident[10_000_000] / resident[1_000_000], "times", most=1.25)


def without_ring(output):
    def call(*options):
        output.unlink(missing_ok=True)
        return float(measure(TRACE, "-o", output, *options, program("loops"), "getppid", READS).stdout)

    def start(*options):
        time.sleep(0.2)  # hooking a tracepoint that was just unhooked waits for a grace period
        return measure(TRACE, "-o", output, *options, "true").wall * 1e3

    trials = {"with": (), "without": ("-e", "!%uring")}
    calls = interleaved({name: lambda o=options: call(*o) for name, options in trials.items()}, ROUNDS, min)
    report("a traced getppid, over one with requests left out", calls["with"] / calls["without"], "times", most=1.05)
    starts = interleaved({name: lambda o=options: start(*o) for name, options in trials.items()}, ROUNDS)
    report("start to exit of `trace true`, with requests left out", starts["without"], "ms")
    report("added by the programs for requests", starts["with"] - starts["without"], "ms")


def main():
    with tempfile.TemporaryDirectory() as folder:
        output = pathlib.Path(folder) / "trace"
        for options in (), ("-s",), ("--failure",):
            costs(output, *options)
        own_time(output)
        memory()
        without_ring(output)
