"""weft beside the latest perf trace and bpftrace, in one boot of the 7.3 guest."""

import pathlib
import re
import subprocess

from bench.measure import in_guest, interleaved, measure, report
from support import IN_GUEST, ROOT, TRACE, program

CALLS, ROUNDS = 20_000, 3
OUTPUT = pathlib.Path("/dev/shm/trace")
LOOPS = {"getppid": ["getppid"], "files": ["openat", "statx", "read", "close"]}


def bpftrace_script(names):
    """A line with the time, duration, task, name and result of each call, and no arguments."""
    enters, exits = (",".join(f"tracepoint:syscalls:sys_{side}_{name}" for name in names)
                     for side in ("enter", "exit"))
    return (f"{enters} /pid == cpid/ {{ @began[tid] = nsecs; }} {exits} /pid == cpid/ "
            '{ printf("%d %d %s/%d %s() = %d\\n", nsecs, nsecs - @began[tid], comm, tid, probe, '
            "args->ret); }")


def run(tracer, kind):
    """Nanoseconds for a call, and the share of the loop's calls that have a complete line."""
    loop = [program("loops"), kind, CALLS]
    OUTPUT.write_text("")
    words = [*tracer, " ".join(map(str, loop))] if "-c" in tracer else [*tracer, *loop]
    each = float(measure(*words, stderr=subprocess.DEVNULL).stdout.split()[-1])
    text = OUTPUT.read_text(errors="replace")
    first = text.find("getppid(" if kind == "getppid" else "statx(")  # after the loader's calls
    lines = re.findall(rf"(?:{'|'.join(LOOPS[kind])})\(.*\) += ", text[first:]) if first >= 0 else []
    return each, min(1, (len(lines) + (kind == "files" and first >= 0)) / CALLS)


def compare_on(kind, perf):
    tracers = {"none": [], "weft": [TRACE, "-o", OUTPUT], "perf": [perf, "trace", "-o", OUTPUT],
               "perf -m 32M": [perf, "trace", "-m", "32M", "-o", OUTPUT],
               "bpftrace": ["bpftrace", "-o", OUTPUT, "-e", bpftrace_script(LOOPS[kind]), "-c"]}
    runs = interleaved({name: lambda t=tracer: run(t, kind) for name, tracer in tracers.items()},
                       ROUNDS)
    untraced, _ = runs.pop("none")
    added = {name: each - untraced for name, (each, _) in runs.items()}
    for name, (_, share) in runs.items():
        report(f"{kind}: added by {name}, with {share:.1%} of the calls printed",
               added[name] / 1e3, "us")
    report(f"{kind}: calls that weft printed", runs["weft"][1] * 100, "%", least=100)
    for name in "perf", "perf -m 32M":
        report(f"{kind}: time added to a call, over {name}'s, with every call printed",
               added["weft"] / added[name], "times", most=0.9)


def fetch_perf():
    return measure(ROOT / "tests/guest/fetch-perf").stdout.strip()


def keep_the_file_in_memory():
    """Through 9p, a call on the loop's file takes far longer than any tracer adds."""
    assert IN_GUEST
    measure("sh", "-c", "cp /etc/passwd /dev/shm && mount --bind /dev/shm/passwd /etc/passwd")


def compare():
    keep_the_file_in_memory()
    perf = fetch_perf()
    print(measure(perf, "--version").stdout + measure("bpftrace", "--version").stdout, end="",
          flush=True)
    for kind in LOOPS:
        compare_on(kind, perf)


def main():
    fetch_perf()
    in_guest("bench_peers", "compare", "--kernel", "7.3")
