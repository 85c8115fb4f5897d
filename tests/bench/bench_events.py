"""Tracepoint events beside perf trace in one guest boot, and weft's own rate on this machine."""

import pathlib
import re
import resource
import subprocess

from bench.measure import in_guest, interleaved, report
from support import TRACE
from support.events import MAKER, MARK

OUTPUT = pathlib.Path("/dev/shm/weft-bench-events")
# Runs the rest, and prints the CPU time of that alone.
TIMED = ["sh", "-c", '"$@"; times', "sh"]


def children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(tracer, events):
    """The tracer's own CPU seconds, and the events that it printed."""
    OUTPUT.unlink(missing_ok=True)
    before = children_time()
    done = subprocess.run([*tracer, "-o", OUTPUT, "-e", MARK, *TIMED, MAKER, "marks", str(events)],
                          check=True, capture_output=True, text=True)
    traced = sum(int(minutes) * 60 + float(seconds)
                 for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", done.stdout))
    printed = OUTPUT.read_text(errors="replace").count(MARK)
    OUTPUT.unlink()
    return children_time() - before - traced, printed


def each_event(tracer, events):
    """Microseconds for each printed event, beyond start-up, and the percentage lost."""
    idle, _ = run(tracer, 0)
    busy, printed = run(tracer, events)
    return (busy - idle) * 1e6 / max(printed, 1), 100 - printed * 100 / events


def compare():
    subprocess.run(["mount", "-t", "tracefs", "none", "/sys/kernel/tracing"], capture_output=True)
    tracers = {"weft": [TRACE, "-m", "1024"], "perf": ["perf", "trace", "-m", "1024"]}
    runs = interleaved({name: lambda t=tracer: each_event(t, 200_000)
                        for name, tracer in tracers.items()}, 3)
    for name, (cost, loss) in runs.items():
        report(f"{name}: CPU time for a printed tracepoint event", cost, "us")
        report(f"{name}: events lost with -m 1024", loss, "%",
               most=runs["perf"][1] if name == "weft" else None)
    report("CPU time for an event, weft over perf", runs["weft"][0] / runs["perf"][0], "times", most=0.5)


def main():
    cost, loss = interleaved({"weft": lambda: each_event([TRACE], 2_000_000)}, 3)["weft"]
    report("this machine: CPU time for a printed tracepoint event", cost * 1000, "ns")
    report("this machine: events lost in a tight loop", loss, "%")
    in_guest("bench_events", "compare")
