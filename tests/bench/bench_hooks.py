"""What `trace -e statx` costs the calls that it does not select, under each kind of hook."""

from bench.measure import in_guest, interleaved, measure, report
from support import TRACE, program

CALLS, ROUNDS = 200_000, 3


def compare():
    weft = [TRACE, "-a", "-e", "statx", "-o", "/dev/shm/trace"]
    hooks = {"none": [], "trace -e statx": weft,
             "the same with --hooks tracepoints": [*weft, "--hooks", "tracepoints"]}
    loop = [program("loops"), "bursts", CALLS]
    times = interleaved({name: lambda t=tracer: float(measure(*t, *loop).stdout)
                         for name, tracer in hooks.items()}, ROUNDS, min)
    for name in list(times)[1:]:
        report(f"getppid is slowed by {name}", times[name] / times["none"], "times",
               most=1.05 if hooks[name] == weft else None)


def main():
    for kernel in "6.1", "6.12", "7.3":
        print(f"Linux {kernel}", flush=True)
        in_guest("bench_hooks", "compare", "--kernel", kernel)
