"""-e selects by name the calls that an i386 program makes through socketcall and ipc."""

import os
import pathlib
import re
import subprocess
import unittest

import support

PROGRAM = [support.program("chores_anyabi", 32), "multiplex"]
BACKENDS = ["bpf", "perf", "ptrace"] if os.geteuid() == 0 else ["ptrace"]
ALL = ["bind", "connect", "socketcall"] * 3 + ["shmdt", "semop"]

CASES = [
    (["-e", "connect"], ["connect"] * 3),
    (["-e", "connect@64,shmdt@32"], ["shmdt"]),
    (["-e", "sem*,/^bin"], ["bind"] * 3 + ["semop"]),
    (["-e", "socketcall,ipc"], ALL),
    (["-e", "%network,%ipc", "-e", "!connect"], [name for name in ALL if name != "connect"]),
    (["-e", "bind/nr=1/,connect/nr=2/"], ["bind", "connect", "connect"]),
    (["-e", "bind", "--filter", "ret == 0", "-e", "connect", "--filter", "ret < 0"], ["connect"] * 3),
]


def names(lines):
    return re.findall(r"^(?:\[pid +)?\d*\]? *(\w+)\(", "\n".join(lines), re.M)


@unittest.skipUnless(PROGRAM[0].exists(), "needs 32-bit programs")
class Subcalls(support.Case):
    def shown(self, *words):
        return names(self.trace("--format", "strace", *words))

    def test_live_and_in_a_recording(self):
        self.command(support.TRACE, "record", *PROGRAM)
        for words, expected in CASES:
            with self.subTest(words):
                self.assertEqual(self.shown(*words, *PROGRAM), expected)
                self.assertEqual(self.shown(*words, "-i", "perf.data"), expected)
                self.assertEqual(self.done.stderr, "")

    def test_every_backend_shows_and_counts_only_what_is_named(self):
        for backend in BACKENDS:
            with self.subTest(backend):
                words = ["--backend", backend, "-e", "connect,shmdt", *PROGRAM]
                self.assertEqual([(call["name"], call["args"]["call"]) for call in self.trace_json(*words)
                                  if call["name"] == "socketcall"], [("socketcall", "SYS_CONNECT")] * 3)
                self.assertEqual(re.findall(r"^ +(socketcall|ipc) +(\d+)",
                                            "\n".join(sorted(self.trace("-s", *words))), re.M),
                                 [("ipc", "1"), ("socketcall", "3")])

    def test_a_filter_finds_the_arguments(self):
        line, = self.trace("--format", "strace", "-e", "connect", "--filter",
                           "fd == 51 || args.fd == 51", *PROGRAM)
        self.assertIn("connect(51,", line)

    def test_attaching_interrupts_no_wait(self):
        process = self.start(PROGRAM[0], "semaphore", stdin=subprocess.PIPE)
        state = pathlib.Path(f"/proc/{process.pid}/syscall")
        support.wait_until(lambda: state.read_text().startswith("117 0x1 "), "the wait")
        output = self.dir / "out"
        self.start(support.TRACE, "--backend", "ptrace", "-o", output, "-e", "semop", "-p", process.pid)
        support.wait_until(lambda: process.poll() is not None or output.exists() and output.read_text(),
                           "the call")
        process.communicate("\n")
        self.assertEqual(process.returncode, 0)

    @support.needs_newest_strace
    def test_strace_selects_the_same(self):
        for selected in "connect", "%ipc", "shmdt,bind":
            words = ["-qq", "-e", f"trace={selected}", *PROGRAM]
            self.command(support.NEWEST_STRACE, "-o", "theirs", *words)
            self.weft("strace", "-o", "ours", *words)
            self.assertEqual(*(names((self.dir / name).read_text().splitlines())
                               for name in ("ours", "theirs")))
