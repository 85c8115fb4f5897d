"""--format short, --show-cpu, -q and continued lines, on every backend and on a recording."""

import json
import os
import pty
import re
import subprocess

from support import TRACE, Case, needs_root

LONG_WORD = "w" * 300
SCRIPT = f"""
import os, socket, time
os.close(os.open("/dev/null", os.O_WRONLY | os.O_CREAT, 0o644))
os.access("/no/such", os.R_OK)
socket.socket(type=socket.SOCK_DGRAM).connect(("127.0.0.1", 53))
socket.socket(socket.AF_UNIX).connect_ex("/no/such.sock")
import ctypes
for nanoseconds in (1500000, 1234567):
    ctypes.CDLL(None).nanosleep((ctypes.c_long * 2)(0, nanoseconds), None)
os.execv("/bin/true", ["true", "{LONG_WORD}"])
"""
PYTHON = ["/usr/bin/python3", "-c", SCRIPT]
SHORT_LINE = re.compile(r" *\d+\.\d{3} ([ \d.]{3}[ \d](?:ns|µs|ms)|[ \d.]{5}s| {6}) \w+/\d+ (.*)")
# One child exits, and one is killed.
FAMILY = ["sh", "-c", "/bin/true; sh -c 'kill -9 $$'; cat /no/such 2>/dev/null; exit 0"]


@needs_root
class Lines(Case):
    def each_way(self, options, command, backends=("bpf", "ptrace")):
        self.command(TRACE, "record", "-q", "-o", "made.data", *command)
        return [*(self.trace("--backend", backend, *options, *command) for backend in backends),
                self.trace("-i", "made.data", *options)]

    def test_short(self):
        selected = "openat,access,connect,clock_nanosleep,execve"
        for lines in self.each_way(["--format", "short", "-e", selected], PYTHON):
            calls = "\n".join(SHORT_LINE.fullmatch(line)[2] for line in lines)
            for expected in ["openat(/dev/null, WRONLY|CREAT|CLOEXEC, 0644) = 3",
                             "access(/no/such, R) = -1 ENOENT\n",
                             ", 127.0.0.1:53) = 0",
                             ", /no/such.sock) = -1 ENOENT\n",
                             "clock_nanosleep(REALTIME, 1.5ms) = 0",
                             "clock_nanosleep(REALTIME, 0.001234567s) = 0",
                             f'execve(/bin/true, ["true", "{LONG_WORD}"]']:
                self.assertIn(expected, calls[calls.index("openat(/dev/null"):])

    def test_short_keeps_the_string_limit_for_buffers(self):
        lines = self.trace("--format", "short", "-e", "write", "/bin/echo", LONG_WORD)
        self.assertRegex(lines[0], r'write\(1<pipe:\d+>, "w{32}"\.\.\., count: 301\) = 301$')

    def test_show_cpu(self):
        cpu = max(os.sched_getaffinity(0))
        pinned = ["taskset", "-c", cpu, "sync", "/dev/null"]
        for form in ("perf", "short", "strace"):
            for lines in self.each_way(["--show-cpu", "--format", form, "-e", "fsync"],
                                       ["sh", "-c", '"$@"; true', "sh", *pinned],
                                       ("bpf", "perf", "ptrace")):
                self.assertRegex("\n".join(lines), rf"^ *[\d.]+ +\[{cpu:03}\] .*fsync\(.*$")

    def test_quiet_keeps_only_deaths_by_a_signal(self):
        for lines in self.each_way(["-q"], FAMILY, ("bpf", "perf", "ptrace")):
            self.assertEqual([line.split(None, 2)[2] for line in lines if re.search(r"---$|\+\+\+$", line)],
                             ["+++ killed by SIGKILL +++"])
        self.assertEqual([line.get("signal") for line in self.trace_json("-q", *FAMILY)
                          if line["type"] != "syscall"], ["SIGKILL"])

    def on_terminal(self, *options):
        master, terminal = pty.openpty()
        tracer = self.start(TRACE, "--color", "never", *options, *FAMILY, stderr=terminal)
        os.close(terminal)
        shown = subprocess.run(["cat"], stdin=master, capture_output=True, text=True).stdout
        os.close(master)
        self.assertEqual(tracer.wait(), 0)
        return shown

    def test_quiet_is_the_default_for_a_filter_on_a_terminal(self):
        for options in (["--failure"], ["--errno", "ENOENT"], ["--duration", "1s"], ["-P", "/no/such"]):
            self.assertEqual(re.findall(r"\+\+\+ \w+|--- ", self.on_terminal(*options)), ["+++ killed"])
        self.assertIn("+++ exited", self.on_terminal())
        self.assertIn("+++ exited", self.on_terminal("--failure", "--no-quiet"))
        self.assertIn("+++ exited", "\n".join(self.trace("--failure", *FAMILY)))

    def test_a_continued_line_repeats_the_first_argument(self):
        command = ["sh", "-c", "(sleep 0.3; echo hi) | cat"]
        for lines in self.each_way(["-e", "read"], command, ("bpf", "perf", "ptrace")):
            self.assertRegex("\n".join(lines), r"cat/\d+  \.\.\. \[continued\]: read\(fd: 0\b.* = 3\n")


@needs_root
class SeveralRecordings(Case):
    def record(self, name, *command, under=()):
        self.command(*under, TRACE, "record", "-q", "-o", name, "-e", "write,sched:sched_process_exec",
                     *command)

    def test_they_are_merged_by_the_wall_clock(self):
        self.record("first", "/bin/echo", "1")
        self.record("second", "/bin/echo", "2", under=["unshare", "-Tf", "--monotonic", "5000"])
        self.record("third", "/bin/echo", "3")
        lines = self.trace_json("-i", "third", "-i", "first", "-i", "second")
        self.assertEqual([line["args"].get("buf", line["name"]) for line in lines],
                         [word for n in "123" for word in ("sched:sched_process_exec", f"{n}\n")])
        self.assertEqual([line["ts"] for line in lines], sorted(line["ts"] for line in lines))
        self.assertNotIn("host", lines[0])
        self.assertEqual([line["dur"] for line in lines[1::2]],
                         [self.trace_json("-i", name)[1]["dur"] for name in ("first", "second", "third")])

    def test_the_same_ids_on_two_hosts_stay_apart(self):
        for host in ("east", "west"):
            self.record(host, "/bin/echo", host,
                        under=["unshare", "-upf", "--mount-proc", "sh", "-c", f'hostname {host}; "$@"', "sh"])
        both = ["-i", "west", "-i", "east", "-e", "write"]
        self.assertEqual([(line["host"], line["args"]["buf"]) for line in self.trace_json(*both)],
                         [("east", "east\n"), ("west", "west\n")])
        self.assertEqual([line.split()[1] for line in self.trace(*both)], ["east", "west"])
        rows = [json.loads(line) for line in self.trace(*both, "-s", "--format", "json")[1:]]
        self.assertEqual([row["calls"] for row in rows], [1, 1])
        self.assertEqual(rows[0]["tid"], rows[1]["tid"])
