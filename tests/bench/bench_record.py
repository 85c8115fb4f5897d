"""What a recording takes: bytes, time in the program and in weft, and time to read a part of it."""

import pathlib
import re
import subprocess
import tempfile

from bench.measure import interleaved, measure, report
from support import BUILD, CACHE, ROOT, TRACE, WEFT, program

CALLS = 1_000_000
RATE = 500_000  # calls a second in the long recording
REDIS = CACHE / "redis-server/bin"
REDIS_LOAD = f"""PATH={REDIS}:$PATH; ip link set lo up; redis-server --save '' >/dev/null &
    until redis-cli ping >/dev/null 2>&1; do sleep 0.1; done
    redis-benchmark -n 20000 -r 100000 -t set,get -q >/dev/null; redis-cli shutdown nosave; wait"""


def calls_in(said):
    return int(re.search(r"\((\d+) calls", said)[1])


def record(data, *words):
    """Gives the number of calls."""
    data.unlink(missing_ok=True)
    with tempfile.TemporaryFile("w+") as said:
        measure(TRACE, "record", "--compact", "--lossless", "-o", data, *words, stderr=said)
        said.seek(0)
        return calls_in(said.read())


def sizes(folder):
    sources = [path.relative_to(ROOT) for name in ("base", "proc") for path in (ROOT / "src" / name).glob("*.c")]
    loads = {"a build": ["make", "-s", "-j2", "-C", ROOT, f"BUILD={folder}", "CFLAGS=-O0", "GENERATED_HEADERS=",
                         *(folder / "objects" / path.with_suffix(".o") for path in sources)],
             "find /usr": ["find", "/usr"]}
    if REDIS.exists():
        loads["Redis and its load"] = ["unshare", "--net", "sh", "-c", REDIS_LOAD]
    small, large = folder / "small", folder / "large"
    for name, words in loads.items():
        calls = record(small, *words)
        measure(WEFT, "convert", "-q", "-i", small, "-o", large)
        report(f"{name}: bytes for a call", small.stat().st_size / calls, "bytes", most=40)
        report(f"{name}: perf's form over the small one", large.stat().st_size / small.stat().st_size,
               "times", least=10)
        large.unlink()


def costs(output):
    ways = {"printing": [], "record": ["record", "-q"], "record --compact": ["record", "-q", "--compact"],
            "record --keep": ["record", "-q", "--keep", "4M", "--errno", "EDOM"]}

    def trial(words, kind):
        def run():
            """weft's own CPU time for a call, in all its threads, and a call's by the loop's clock."""
            output.unlink(missing_ok=True)
            spent = "cat /proc/$PPID/task/*/schedstat | awk '{ sum += $1 } END { printf \"%.0f\\n\", sum }'"
            before, each, after = map(float, measure(
                TRACE, *words, "-o", output, "sh", "-c",
                f"{spent}; {program('loops')} {kind} {CALLS}; sleep 0.6; {spent}",
                stderr=subprocess.DEVNULL).stdout.split())
            return (after - before) / CALLS, each
        return run

    for kind in "getppid", "files":
        best = interleaved({name: trial(words, kind) for name, words in ways.items()}, 3,
                           lambda runs: [min(each) for each in zip(*runs)])
        line, call = best["printing"]
        report(f"{kind}: weft's CPU time for a line", line, "ns")
        for name, most in ("record", 0.6), ("record --compact", 0.6), ("record --keep", 0.4):
            report(f"{kind}: weft's CPU time, {name} over printing", best[name][0] / line, "times", most=most)
            report(f"{kind}: a call's time, {name} over printing", best[name][1] / call, "times", most=1)


def reading(data):
    resident = []
    for seconds in 10, 200:
        measure(BUILD / "tests/long_recording", data, seconds * RATE, RATE)
        run = measure(TRACE, "-i", data, "-o", "/dev/null", "--from", f"{seconds - 3}s", "--to", f"{seconds - 2}s")
        resident.append(run.resident)
        data.unlink()
    report(f"one second, {RATE:,} lines, out of {seconds * RATE:,} calls", run.wall, "s", most=1)
    report("its peak memory, over that with a twentieth of the file", resident[1] / resident[0], "times",
           most=1.1)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        sizes(folder)
        costs(folder / "output")
        reading(folder / "long")
