"""Start-up with a thousand probed functions against that with one, and what a call pays."""

import pathlib
import subprocess
import tempfile
import time

from bench.measure import in_guest, interleaved, measure, report
from support import TRACE, program


def start_up(*words):
    """Seconds until the command runs."""
    began = time.perf_counter()
    with subprocess.Popen([TRACE, "-o", "/dev/null", *words, "echo"], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as tracer:
        if not tracer.stdout.readline():
            raise RuntimeError(f"{words} failed")
        return time.perf_counter() - began


def compare(kind, option, one, many, rounds):
    count = len(measure(TRACE, "-n", option, many, stderr=subprocess.DEVNULL).stdout.split())
    for name, mode in ("entries", []), ("--calls", ["--calls", "--no-syscalls"]):
        times = interleaved({probe: lambda probe=probe: start_up(*mode, option, probe) for probe in (one, many)}, rounds)
        report(f"{kind}, {name}: start-up with one function", times[one] * 1000, "ms")
        report(f"  with {count}, against that", times[many] / times[one], "x", most=3)


def kernel():
    compare("kprobes", "--methods", "sock:tcp_sendmsg", "sock", 2)


def main():
    with tempfile.TemporaryDirectory() as folder:
        app = pathlib.Path(folder, "app")
        subprocess.run(["gcc", "-g", "-xc", "-", "-o", app], check=True, text=True, input="int main(void) {}" + "".join(
            f"int fn_{n}(int a) {{ return a + {n}; }}" for n in range(1000)))
        compare("uprobes", "-e", f"uprobe:{app}:fn_0", f"uprobe:{app}:fn_*", 5)
    app = program("nested_calls")
    runs = {rounds: measure(TRACE, "-o", "/dev/null", "--calls", "-e", f"uprobe:{app}:f_*", app, rounds)
            for rounds in (7, 70007)}
    report("--calls: CPU time for a user function's call, with weft's", (runs[70007].cpu - runs[7].cpu) / 840e3 * 1e9, "ns")
    in_guest("bench_functions", "kernel", "--kernel", "6.12")
