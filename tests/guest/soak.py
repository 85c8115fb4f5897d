"""Lines, tables and a flight recorder, system-wide under mixed load. `make soak` runs it in a guest."""

import os
import re
import signal
import subprocess
import threading
import time

from support import PATIENCE, TRACE, program
from support.stream import PREFIX, StreamCase

SECONDS = int(os.environ["SOAK_SECONDS"])
LOADS = ["{loops} files 2000 4", "{loops} processes 20", "{edges} thread_exec", "{edges} interrupted",
         "ping -qc1 127.0.0.1", "tar c /etc/default 2>&1 | gzip", "timeout 0.1 sleep 1",
         "{requests} files,sockets", "/usr/bin/python3 -ISc 'import os; os.getpriority(0, 0)'"]
KINDS = {"why: ", "uring:openat(", "([python])", "kprobe:icmp_rcv(", "sched:sched_process_fork("}


def heap_mib(process):
    with open(f"/proc/{process.pid}/status") as status:
        return int(re.search(r"RssAnon:\s+(\d+)", status.read())[1]) // 1024


class Soak(StreamCase):
    def read_trace(self, stream):
        latest = 0.0
        for line in stream:
            self.kinds.update(kind for kind in KINDS if kind in line)
            if line.startswith(" " * 20):
                continue
            self.lines_read += 1
            self.backwards += float(PREFIX.match(line)[1]) < latest
            latest = float(PREFIX.match(line)[1])
            self.numbered += bool(re.search(r" edges/\d+ lseek\(", line))
            self.lost += int(line.split()[2]) if " LOST " in line[:30] else 0

    def start_others(self):
        """Each leaves out the calls that tracers make, or they would feed on each other."""
        selection = "-e", "lseek,openat,connect,execve,%uring"
        recorder = self.start(TRACE, "record", "-avv", *selection, "--keep", "10s,8M", "--max-files", "4",
                              "--errno", "ECONNREFUSED,ENOENT", stderr=subprocess.PIPE)
        self.await_tracing(recorder)
        return recorder, self.start_trace("-a", *selection, "--format", "json", "--by", "syscall",
                                          output="table.json")

    def await_tracing(self, tracer):
        while tracer.stderr.readline() not in ("weft: tracing\n", ""):
            pass

    def test_order_completeness_and_memory(self):
        self.lines_read = self.backwards = self.numbered = self.lost = 0
        self.kinds = set()
        tracers = [*self.start_others()]
        tracer = self.start(TRACE, "-a", "-vv", "-o", "-", "--why", "-e", "all,sched:sched_process_fork",
                            "-e", "kprobe:icmp_rcv/max-stack=5/,execve/max-stack=8/,getpriority/max-stack=16/",
                            "--filter-pids", ",".join(str(other.pid) for other in tracers),
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.await_tracing(tracer)
        tracers.append(tracer)
        reader = threading.Thread(target=self.read_trace, args=[tracer.stdout])
        reader.start()
        caller, made, sizes = self.start_caller(), 0, []
        load = " & ".join(LOADS).format(loops=program("loops"), edges=program("edges"),
                                        requests=program("requests_anyabi")) + "; wait; rm -rf scene*"
        for end in [time.monotonic() + SECONDS * (n + 1) / 10 for n in range(10)]:
            while time.monotonic() < end:
                self.ask(caller, 100)
                made += 100
                self.command("sh", "-c", load)
            sizes.append([heap_mib(each) for each in tracers])
        for each in tracers:
            each.send_signal(signal.SIGINT)
            self.assertEqual(each.wait(PATIENCE), 0)
        reader.join()
        print(f"# {self.lines_read} lines, {self.lost} lost; MiB of heap of recorder, table and lines: {sizes}")
        self.assertEqual((self.backwards, self.lost, self.numbered, self.kinds), (0, 0, made, KINDS))
        for early, late in zip(sizes[2], sizes[-1]):
            self.assertLess(late, early + 16)
        self.assertIn("execve", (self.dir / "table.json").read_text())
        for name in "perf.data", *(f"perf.data.{n}" for n in range(1, 5)):
            self.assertIn("ENOENT", "".join(self.trace("-i", name, "--failure")))
        with open("/sys/kernel/tracing/kprobe_events") as probes:
            self.assertEqual(probes.read(), "")
