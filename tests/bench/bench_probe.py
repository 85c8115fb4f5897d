"""`weft probe` against `perf probe` on Debian's vmlinux: speed, memory, and the same answers."""

import concurrent.futures
import os
import shutil

from bench.measure import interleaved, measure, report
from support import WEFT, probe_oracle
from support.probes import VMLINUX

COMMANDS = {"perf": [*probe_oracle.PERF, "probe", "-k", VMLINUX],
            "DWARF": [WEFT, "probe", "-k", VMLINUX], "BTF": [WEFT, "probe"]}


def speed():
    runs = {name: lambda words=words: measure(*words, "-V", "tcp_sendmsg")
            for name, words in COMMANDS.items()}
    answers = {name: run() for name, run in runs.items()}
    if len({answer.stdout for answer in answers.values()}) != 1:
        raise RuntimeError(f"the answers differ: {answers}")
    times = interleaved({name: lambda run=run: run().wall for name, run in runs.items()}, 7)
    for name, seconds in times.items():
        report(f"probe -V tcp_sendmsg, {name}", seconds * 1000, "ms")
        report(f"probe -V tcp_sendmsg, {name}: peak memory", answers[name].resident / 1024, "MiB")
    report("time with DWARF, against perf's", times["DWARF"] / times["perf"], "x", most=0.5)
    report("memory with DWARF, against perf's",
           answers["DWARF"].resident / answers["perf"].resident, "x", most=1)
    report("time with BTF, against perf's", times["BTF"] / times["perf"], "x", most=0.1)


def differential(functions):
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        pairs = pool.map(probe_oracle.compare_function, probe_oracle.sample(functions))
        outcomes = [outcome for pair in pairs for outcome in pair]
    report("kernel functions and lines given to weft and to perf", len(outcomes))
    report("  that weft resolves", sum(bool(outcome.weft) for outcome in outcomes), least=200)
    report("  with the same places and fetches", sum(not outcome.reasons for outcome in outcomes))
    for reason in sorted({reason for outcome in outcomes for reason in outcome.reasons}):
        report(f"  {reason}", sum(reason in outcome.reasons for outcome in outcomes))
    unexplained = [outcome for outcome in outcomes if probe_oracle.UNEXPLAINED in outcome.reasons]
    report("differences without an explanation", len(unexplained), most=0)
    for outcome in unexplained:
        print(outcome)


def main():
    if not VMLINUX.exists() or not shutil.which("perf"):
        print("skipped: needs perf, and the vmlinux that `tests/guest/guest-run --dbg` fetches")
        return
    speed()
    differential(int(os.environ.get("WEFT_PROBE_FUNCTIONS", 110)))
