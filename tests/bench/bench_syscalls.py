"""What tracing adds to a call, beside the floor and strace."""

import pathlib
import tempfile
import time

from bench.measure import interleaved, measure, report
from support import BUILD, OWN_NAMESPACE, TRACE, WEFT, program

FLOOR = [BUILD / "tests/floor", "tracepoint"]
CALLS, SLOW_CALLS, ROUNDS = 200_000, 4_000, 9


def measure_afresh(output, *words):
    """An earlier run's file would be written back, or deleted, in this run's time."""
    output.unlink(missing_ok=True)
    return measure(*words)


def added_time(kind, output, tracers, slow_tracers):
    """Nanoseconds added to each call of a loop, by the loop's own clock, in its fastest round."""
    def trial(tracer, count):
        return lambda: float(measure_afresh(output, *tracer, program("loops"), kind, count).stdout)

    trials = {name: trial(tracer, CALLS) for name, tracer in {"none": [], **tracers}.items()}
    trials.update({name: trial(tracer, SLOW_CALLS) for name, tracer in slow_tracers.items()})
    times = interleaved(trials, ROUNDS, min)
    report(f"{kind}: untraced", times["none"], "ns")
    for name in list(times)[1:]:
        report(f"{kind}: added by {name}", times[name] - times["none"], "ns")
    return {name: each - times["none"] for name, each in times.items()}


def own_time(kind, output):
    """weft's CPU time for each line: that of the whole run, less the loop's and the start-up's."""
    def trial(count):
        def run():
            done = measure_afresh(output, TRACE, "-o", output, "bash", "-c",
                                  f"{program('loops')} {kind} {count} >/dev/null; times")
            minutes_and_seconds = [word.rstrip("s").split("m") for word in done.stdout.split()]
            return done.cpu - sum(60 * int(m) + float(s) for m, s in minutes_and_seconds)
        return run

    times = interleaved({"long": trial(5 * CALLS), "short": trial(4)}, 3, min)
    return (times["long"] - times["short"]) * 1e9 / (5 * CALLS)


def loops(output):
    tracers = {"floor": FLOOR, "weft": [TRACE, "-o", output]}
    slow = {"strace": ["strace", "-f", "-o", output]}
    more = {"weft strace": [WEFT, "strace", "-f", "-o", output],
            "-s": [TRACE, "-s", "-o", output],
            "-e of another": [TRACE, "-e", "statx", "-o", output],
            "another scope": [*OWN_NAMESPACE, TRACE, "-u", "nobody", "-o", output]}
    added = added_time("getppid", output, {**tracers, **more}, slow)
    floor = added["floor"]
    for name, most in (("weft", 1.6), ("-s", 1.7), ("-e of another", 1.2), ("another scope", 1.25)):
        report(f"getppid: {name} over the floor", added[name] / floor, "times", most=most)
    report("getppid: strace over weft", added["strace"] / added["weft"], "times", least=80)
    report("getppid: strace over weft strace", added["strace"] / added["weft strace"], "times",
           least=50)
    for kind, most in (("files", 2.8), ("stat", None), ("buffers", None)):
        added = added_time(kind, output, tracers, slow)
        report(f"{kind}: weft over the floor", added["weft"] / added["floor"], "times", most=most)
    for kind, most in (("getppid", 0.9), ("files", 2.0)):
        own = own_time(kind, output)
        report(f"{kind}: weft's own CPU time for a line", own, "ns")
        report(f"{kind}: that over the floor", own / floor, "times", most=most)

    def start_and_exit(tracer):
        time.sleep(0.2)  # hooking a tracepoint that was just unhooked waits for a grace period
        return measure_afresh(output, *tracer, "true").wall

    start = interleaved({"weft": lambda: start_and_exit(tracers["weft"]),
                         "strace": lambda: start_and_exit(slow["strace"])}, ROUNDS)
    report("start to exit of `trace true`", start["weft"] * 1e3, "ms")
    report("`trace true` over `strace -f true`", start["weft"] / start["strace"], "times", most=3)


def real_programs(output):
    """The shell times the program, so start-up is left out."""
    tracers = {"none": [], "floor": FLOOR, "weft": [TRACE, "-o", output],
               "strace": ["strace", "-f", "-o", output]}
    for name, script, most in (
            ("dd bs=1", "dd if=/dev/zero of=/dev/null bs=1 count=20000 status=none", None),
            ("find /usr", "find /usr >/dev/null", 1.45)):
        timed = f"a=$EPOCHREALTIME; {script}; echo $a $EPOCHREALTIME"

        def trial(tracer):
            done = measure_afresh(output, *tracer, "bash", "-c", timed)
            began, ended = done.stdout.replace(",", ".").split()
            return float(ended) - float(began)

        trials = {key: lambda t=tracer: trial(t) for key, tracer in tracers.items()}
        times = {**interleaved({key: trials[key] for key in ("none", "floor", "weft")}, ROUNDS, min),
                 "strace": trials["strace"]()}
        report(f"{name}: untraced", times["none"] * 1e3, "ms")
        for key in list(times)[1:]:
            report(f"{name}: slowed by {key}", times[key] / times["none"], "times",
                   most=most if key == "weft" else None)


def main():
    with tempfile.TemporaryDirectory() as folder:
        output = pathlib.Path(folder) / "trace"
        loops(output)
        real_programs(output)
