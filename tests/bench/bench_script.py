"""weft script beside perf script on the same million events, and its memory at ten times that."""

import pathlib
import shutil
import struct
import subprocess
import tempfile

from bench.measure import interleaved, measure, report
from support import WEFT, perf_data

EVENTS = 1_000_000
ROUND = 5000


def switch_rounds(maker, count):
    """Context switches as perf writes them: in each round, one CPU's and then the other's."""
    samples = [maker.sample(perf_data.SWITCH, 0, b"worker", 1000 + step % 50, 120, step % 3, b"swapper/0",
                            0, 120, tid=1000 + step % 50, cpu=2 * step // ROUND) for step in range(ROUND)]
    size = len(samples[0])
    records = bytearray(b"".join(samples) + maker.record(perf_data.ROUND))
    yield b"".join(maker.comm(1000 + step, b"worker") for step in range(50))
    for first in range(0, count, ROUND):
        for step in range(ROUND):
            struct.pack_into("<Q", records, step * size + 32, 10**9 + (first + 2 * step % ROUND) * 999)
        yield bytes(records)


def write_switches(path, count):
    maker = perf_data.Maker(perf_data.SWITCH)
    empty = maker.file([])
    start, = struct.unpack_from("<Q", empty, 40)
    with open(path, "wb") as file:
        file.seek(start)
        size = sum(map(file.write, switch_rounds(maker, count)))
        trailer = bytearray(empty[start:])
        for section in range(3):
            offset, = struct.unpack_from("<Q", trailer, 16 * section)
            struct.pack_into("<Q", trailer, 16 * section, offset + size)
        file.write(trailer)
        file.seek(0)
        file.write(empty[:48] + struct.pack("<Q", size) + empty[56:start])


def record_calls(path, count):
    measure(WEFT, "trace", "record", "-q", "-o", path, "-m", "256M", "-e", "read,write", "dd",
            "if=/dev/zero", "of=/dev/null", "bs=1", f"count={count // 4}", "status=none")


def script(tool, path):
    return measure(tool, "script", "-i", path, stdout=subprocess.DEVNULL)


def peak_memory(path):
    """Through time(1), since a child of this process starts with this one's peak."""
    with tempfile.NamedTemporaryFile("r") as result:
        measure("time", "-f", "%M", "-o", result.name, WEFT, "script", "-i", path,
                stdout=subprocess.DEVNULL)
        return int(result.read()) / 1024


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder) / "perf.data"
        for what, write in ("perf's layout, sched_switch", write_switches), ("weft's, syscalls", record_calls):
            write(path, EVENTS)
            lines = int(measure("sh", "-c", '"$0" script -i "$1" | wc -l', WEFT, path).stdout)
            tools = [WEFT, *filter(shutil.which, ["perf"])]
            times = interleaved({tool: lambda tool=tool: script(tool, path).wall for tool in tools}, 3)
            report(f"script, {what}: events", lines)
            report(f"script, {what}: time an event", times[WEFT] / lines * 1e9, "ns")
            if "perf" in times:
                report(f"script, {what}: speed beside perf script", times["perf"] / times[WEFT], "x", least=3)
            small = peak_memory(path)
            path.unlink()
            write(path, 10 * EVENTS)
            report(f"script, {what}: memory", small, "MiB")
            report(f"script, {what}: memory at 10 times the events", peak_memory(path), "MiB",
                   most=round(small * 1.25 + 2))
            path.unlink()
