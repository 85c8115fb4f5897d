"""The ptrace backend against strace, with both writing to a file."""

import functools
import pathlib
import tempfile

import support
from bench.measure import interleaved, measure, report

ROUNDS = 5
WORKLOADS = {
    "dd bs=1": ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=10000", "status=none"],
    "find": ["find", "/usr/include", "-size", "+1G"],
    "4 threads of getppid": [support.program("behaviours"), "many_calls"],
    "100 execs": ["sh", "-c", "for i in $(seq 100); do /bin/true; done"],
}


def wall_time(*words):
    return measure(*words).wall


def main():
    strace = support.NEWEST_STRACE if support.NEWEST_STRACE.exists() else "strace"
    with tempfile.TemporaryDirectory() as folder:
        output = pathlib.Path(folder) / "trace"
        tracers = {
            "strace": [strace, "-f"],
            "weft strace": [support.WEFT, "strace", "--backend", "ptrace", "-f"],
            "strace -y": [strace, "-f", "-y"],
            "trace": [support.TRACE, "--backend", "ptrace"],
        }
        for name, workload in WORKLOADS.items():
            times = interleaved({tracer: functools.partial(wall_time, *words, "-o", output, *workload)
                                 for tracer, words in tracers.items()}, ROUNDS)
            # The default format names descriptors, as strace does with -y.
            for ours, theirs in (("weft strace", "strace"), ("trace", "strace -y")):
                report(f"ptrace, {name}: {ours} / {theirs}", times[ours] / times[theirs], "times",
                       most=1)
