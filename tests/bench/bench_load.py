"""Completeness and memory at full speed, and the cost to a parallel build."""

import os
import pathlib
import re
import shutil
import subprocess
import tempfile
import time

from bench.measure import interleaved, measure, report
from support import ROOT, TRACE, among_cpus, program


def resident_besides_rings(pid):
    mappings = re.split(r"\n(?=[0-9a-f]+-)", pathlib.Path(f"/proc/{pid}/smaps").read_text())
    return sum(int(size) for mapping in mappings if "bpf-map" not in mapping
               for size in re.findall(r"^Rss: +(\d+)", mapping, re.M))


def flood(output, kind, count, threads):
    """Gives the calls that were not printed, and the peak of memory in MiB."""
    tracer = subprocess.Popen([TRACE, "-o", output, program("loops"), kind, str(count),
                               str(threads)], stdout=subprocess.DEVNULL)
    peak = 0
    while tracer.poll() is None:
        try:
            peak = max(peak, resident_besides_rings(tracer.pid))
        except ProcessLookupError:
            break
        time.sleep(0.2)
    tracer.wait()
    printed = int(measure("grep", "-c", "getppid() = ", output).stdout)
    output.unlink()
    return count - printed, peak / 1024


def kernel_memory(folder, online, possible):
    """MiB in the maps of a trace, by the kernel's account, when sysfs lists these CPUs."""
    info = measure(*among_cpus(folder, f"0-{online - 1}", f"0-{possible - 1}"), TRACE, "-o",
                   folder / "trace", "sh", "-c", "grep -sH . /proc/$PPID/fdinfo/*; true").stdout
    sizes = dict(re.findall(r"^(\S+):memlock:\s+(\d+)", info, re.M))
    maps = {number: int(sizes[fd]) for fd, number in re.findall(r"^(\S+):map_id:\s+(\d+)", info, re.M)}
    return sum(maps.values()) / 2**20


def build(folder, *tracer):
    shutil.rmtree(folder / "build", ignore_errors=True)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    return measure(*tracer, "make", "-C", ROOT, f"-j{os.cpu_count()}", f"BUILD={folder}/build",
                   env=environment).wall


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        for online, possible, most in (2, 240, 48), (256, 256, 256):
            report(f"kernel memory with {online} CPUs online of {possible}",
                   kernel_memory(folder, online, possible), "MiB", most=most)
        for what, *work in (("2 million calls", "getppid", 2_000_000, 1),
                            ("20 million calls", "getppid", 20_000_000, 1),
                            ("5 million calls on 1,000 threads", "getppid", 5_000_000, 1000),
                            ("10,000 short processes", "processes", 10_000, 1)):
            missing, peak = flood(folder / "trace", *work)
            report(f"{what}: not printed", missing, "calls", most=0)
            report(f"{what}: resident besides the ring", peak, "MiB", most=32)
        times = interleaved({"none": lambda: build(folder),
                             "weft": lambda: build(folder, TRACE, "-o", folder / "trace")}, 3, min)
        report("a parallel build of weft: slowed by", (times["weft"] / times["none"] - 1) * 100,
               "%", most=5)
