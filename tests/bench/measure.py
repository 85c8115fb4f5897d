"""Timing and reporting for the benchmarks."""

import collections
import os
import statistics
import subprocess
import time

from support import BUILD, ROOT

# Seconds of wall-clock time, seconds of CPU time with that of children, peak KiB, and the output.
Run = collections.namedtuple("Run", "wall cpu resident stdout")


def measure(*words, **options):
    began = time.perf_counter()
    process = subprocess.Popen([str(word) for word in words], stdin=subprocess.DEVNULL,
                               **{"stdout": subprocess.PIPE, "errors": "replace", **options})
    stdout = process.stdout.read() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{words} exited with {process.returncode}")
    return Run(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, stdout)


def interleaved(trials, rounds, pick=statistics.median):
    """Calls each function in turn, `rounds` times over, and gives each one's median by name."""
    results = collections.defaultdict(list)
    for _ in range(rounds):
        for name, trial in trials.items():
            results[name].append(trial())
    return {name: pick(values) for name, values in results.items()}


def report(what, value, unit="", most=None, least=None):
    verdict = ""
    if most is not None:
        verdict = f"target at most {most:g}: {'met' if value <= most else 'MISSED'}"
    if least is not None:
        verdict = f"target at least {least:g}: {'met' if value >= least else 'MISSED'}"
    print(f"{what:68} {value:12,.2f} {unit:8} {verdict}".rstrip(), flush=True)


def in_guest(module, function, *guest_options):
    """Calls bench.MODULE.FUNCTION() in a guest, where perf and bpftrace may run."""
    subprocess.run([ROOT / "tests/guest/guest-run", "--timeout", "1800", *guest_options, "--",
                    "env", f"PYTHONPATH={ROOT}/tests", f"WEFT_BUILD={BUILD}", "/usr/bin/python3",
                    "-B", "-c", f"import bench.{module} as module; module.{function}()"],
                   check=True)
