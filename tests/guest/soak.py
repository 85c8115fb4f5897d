"""Ten minutes of system-wide tracing under mixed load. `make soak` runs it in a guest."""

import re
import signal
import subprocess
import threading
import time

from support import PATIENCE, TRACE, program
from support.stream import PREFIX, StreamCase

SECONDS = 600
LOADS = ["{loops} files 2000 4", "{loops} processes 20", "{edges} thread_exec", "{edges} interrupted",
         "ping -qc1 127.0.0.1", "tar c /etc/default 2>&1 | gzip", "timeout 0.1 sleep 1"]


class Soak(StreamCase):
    def read_trace(self, stream):
        latest = 0.0
        for line in stream:
            if line.startswith(" " * 20):
                continue
            self.lines_read += 1
            self.backwards += float(PREFIX.match(line)[1]) < latest
            latest = float(PREFIX.match(line)[1])
            self.numbered += bool(re.search(r" edges/\d+ lseek\(", line))
            self.lost += int(line.split()[2]) if " LOST " in line[:30] else 0

    def test_order_completeness_and_memory(self):
        self.lines_read = self.backwards = self.numbered = self.lost = 0
        tracer = self.start(TRACE, "-a", "-vv", "-o", "-", "-e", "all,sched:sched_process_fork",
                            "-e", "kprobe:icmp_rcv/max-stack=5/,execve/max-stack=8/",
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        while tracer.stderr.readline() not in ("weft: tracing\n", ""):
            pass
        reader = threading.Thread(target=self.read_trace, args=[tracer.stdout])
        reader.start()
        caller, made, sizes = self.start_caller(), 0, []
        load = " & ".join(LOADS).format(loops=program("loops"), edges=program("edges")) + "; wait"
        for end in [time.monotonic() + SECONDS * (n + 1) / 10 for n in range(10)]:
            while time.monotonic() < end:
                self.ask(caller, 100)
                made += 100
                self.command("sh", "-c", load)
            with open(f"/proc/{tracer.pid}/status") as status:
                sizes.append(int(re.search(r"RssAnon:\s+(\d+)", status.read())[1]) // 1024)
        tracer.send_signal(signal.SIGINT)
        self.assertEqual(tracer.wait(PATIENCE), 0)
        reader.join()
        print(f"# {self.lines_read} lines, {self.lost} lost; MiB of heap by minute: {sizes}")
        self.assertEqual((self.backwards, self.lost, self.numbered), (0, 0, made))
        self.assertLess(sizes[-1], sizes[2] + 16)
        with open("/sys/kernel/tracing/kprobe_events") as probes:
            self.assertEqual(probes.read(), "")
