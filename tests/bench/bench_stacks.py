"""What a 20-frame DWARF stack costs the traced program, and weft."""

import os
import pathlib
import subprocess
import tempfile

import support
from bench.measure import in_guest, interleaved, measure, report

# With getppid, time_calls, main and the three frames of libc's start, that makes 20.
DEPTH = 14
WEFT = [support.TRACE, "-e", "getppid", "--call-graph", "dwarf", "--max-stack", "64",
        "-m", "128M"]

PYTHON_LOOP = """
import posix, time
def time_calls():
    posix.getppid()
    start = time.perf_counter_ns()
    for _ in range(3000):
        posix.getppid()
    print((time.perf_counter_ns() - start) / 3000)
"""
# With <module> and time_calls, each makes 20 frames. The native stack is a recursion too.
PYTHON_RECURSION = PYTHON_LOOP + "def level(n): level(n - 1) if n else time_calls()\nlevel(17)"
PYTHON_FUNCTIONS = (PYTHON_LOOP + "def level_0(): time_calls()\n" + "".join(
    f"def level_{n}(): level_{n - 1}()\n" for n in range(1, 18)) + "level_17()")


def loop(calls):
    return [support.program("stack_paths"), "timed", DEPTH, calls]


def whole_stacks(output):
    return pathlib.Path(output).read_text(errors="replace").count(" main ")


def cost_to_the_program(output):
    calls, shares = 3000, {}

    def under_weft(backend):
        cost = float(measure(*WEFT, "--backend", backend, "-o", output, *loop(calls)).stdout)
        shares[backend] = min(shares.get(backend, 100), 100 * whole_stacks(output) / (calls + 1))
        return cost

    costs = interleaved({
        "plain": lambda: float(measure(*loop(calls)).stdout),
        "strace": lambda: float(measure("strace", "-k", "-e", "getppid", "-o", output,
                                        *loop(300)).stdout),
        "bpf": lambda: under_weft("bpf"),
        "perf": lambda: under_weft("perf"),
    }, rounds=3)
    added = {name: cost - costs["plain"] for name, cost in costs.items()}
    report("added to a call by strace -k", added["strace"], "ns")
    for backend in ("bpf", "perf"):
        report(f"added to a call with a 20-frame stack, {backend}", added[backend], "ns")
        report("  times less than strace -k", added["strace"] / added[backend], "x", least=20)
        report("  stacks reported, in the worst run", shares[backend], "%")


def cost_of_python_frames(output):
    def added(words):
        fastest = interleaved({
            "traced": lambda: float(measure(*WEFT, "--backend", "bpf", "-o", output, *words).stdout),
            "plain": lambda: float(measure(*words).stdout)}, 7, min)
        return fastest["traced"] - fastest["plain"]

    python = ["/usr/bin/python3", "-S", "-c"]
    costs = {"native": added(loop(3000)), "recursion": added([*python, PYTHON_RECURSION]),
             "functions": added([*python, PYTHON_FUNCTIONS])}
    report("added to a call by 20 Python frames of a recursion, bpf", costs["recursion"], "ns")
    report("  times the native recursion", costs["recursion"] / costs["native"], "x", most=3)
    report("added by 20 frames of different functions", costs["functions"], "ns")
    report("  times the native recursion", costs["functions"] / costs["native"], "x")


def own_cpu_time(words):
    """Seconds, without the children's. A zombie still shows the two apart."""
    process = subprocess.Popen([str(word) for word in words], stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    fields = pathlib.Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    if process.wait():
        raise RuntimeError(f"{words} exited with {process.returncode}")
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_for_each_stack(tracer, output, calls):
    """Microseconds, beyond the cost of starting and of reading symbols."""
    own_cpu_time([*tracer, "-o", output, *loop(1)])
    start = own_cpu_time([*tracer, "-o", output, *loop(1)])
    total = own_cpu_time([*tracer, "-o", output, *loop(calls)])
    return 1e6 * (total - start) / max(whole_stacks(output) - 2, 1)


def against_perf():
    output = "/dev/shm/stacks"
    perf = ["perf", "trace", "-m", "128M", "-e", "getppid", "--call-graph", "dwarf"]
    theirs = cpu_for_each_stack(perf, output, 4000)
    ours = cpu_for_each_stack(WEFT, output, 20_000)
    report("guest: perf trace's CPU time for each stack", theirs, "us")
    report("guest: weft's", ours, "us")
    report("  as a share of perf's", ours / theirs, "x", most=0.5)


def main():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        cost_to_the_program(f"{folder}/out")
        cost_of_python_frames(f"{folder}/out")
        report("weft's CPU time for each stack",
               cpu_for_each_stack(WEFT, f"{folder}/out", 200_000), "us")
    in_guest("bench_stacks", "against_perf")
