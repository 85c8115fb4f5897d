"""A value as people type it gives what its clean form gives, and that is not what no value gives."""

import re
import shlex

from support import ROOT, WEFT, Case, needs_root, program
from support.perf_data import SWITCH, Maker

CALLS = ROOT / "tests/e2e/recordings/version1-calls.data"
EVENTS = ROOT / "tests/e2e/recordings/version1-events.data"

# Each row: the options before the value, its clean form, and then the typed forms.
TRACE_CALLS = [
    ("-e", "openat,brk", "OpenAt, BRK", ",openat,,brk,", "openat brk", "openat\r\nbrk\r\n",
     "TRACE = openat,brk"),
    ("-e", "%file", "%FILE", " % File ,", "FILE"),
    ("-e", "!brk,openat", " ! BRK, openat"),
    ("-e", "get*,/^rt_", "GET*, /^RT_"),
    ("-e", "/^[^A-Z]*id$", "/^[^A-Z]*ID$"),
    ("-e", "brk/nr=2/,uname", "BRK / NR = 2, / , uname", "brk/,nr=2/ uname"),
    ("-e", "brk@64", "BRK @64"),
    ("--errno", "ENOENT,EPERM", "enoent, Eperm,", "ENOENT EPERM\r", " 2,1"),
    ("--format", "json", "JSON", " Json\r"),
    ("--color", "always", "Always,"),
    ("-s --summary-mode", "total", "TOTAL "),
    ("--duration", "10", "10ms", "10 MS", "0.01s", "10000us", "10000µs", "1e7ns", " 10\r"),
    ("--duration", "60000", "1min", "60 seconds"),
    ("--string-limit", "2", "2B", " 2 bytes"),
    ("--max-events", "3", " 3,", "0.003k"),
    ("--switch-on", "uname", " UNAME\r"),
    ("-t", "1,2", " 1, 2,\r"),
    ("-C", "7-9", "7 - 9,"),
    ("-e openat --filter", "flags & O_CREAT", "FLAGS & o_creat\r", "Flags & O_Creat"),
    ("--filter", "ret < 0 && errno == ENOENT", "RET < 0 && Errno == enoent"),
    ("-e mprotect --filter", "len == 28672", "len == 28K", "LEN == 28kib"),
    ("-e newfstatat --filter", "statbuf.st_size == 100", "STATBUF.ST_SIZE == 100"),
    ("-e brk --filter", "comm == busybox", "COMM == busybox"),
]
TRACE_EVENTS = [
    ("-e", "syscalls:sys_enter_getppid", "SYSCALLS: Sys_Enter_Getppid,", "Syscalls:*PPID"),
    ("-e", "getppid/nr=1,max-stack=9/", "getppid/NR=1, MAX_STACK = 9/"),
    ("--switch-on", "syscalls:sys_enter_getppid", "SYSCALLS:SYS_ENTER_GETPPID "),
]
TRACE_SWITCHES = [
    ("-e sched:sched_switch --filter", "prev_comm == a && next_pid < 1024",
     "PREV_COMM == a && Next_Pid < 1K"),
]
SCRIPT = [
    ("-F", "comm,tid", "COMM, Tid,", "comm tid"),
    ("-F", "trace:-cpu", "TRACE: -CPU"),
    ("-c", "weft,x", " weft , x,\r"),
    ("--time", "91.3,91.4", " 91.3s, 91400 ms,"),
    ("--format", "json", "JSON"),
]
REPORT = [
    ("--sort", "pid,cpu", "PID, Cpu,"),
    ("-g", "none", " NONE,"),
    ("-g", "graph,100,callee", "Graph, 100%, CALLEE"),
]
LIST = [
    ("", "%memory", "%MEMORY,"),
    ("", "class", " Classes\r"),
]
STRACE = [
    ("-e", "trace=exit_group", "TRACE = Exit_Group,"),
    ("-e", "raw=exit_group,execve", "RAW = EXIT_GROUP, execve,"),
    ("-e", "status=!successful", "Status= ! SUCCESSFUL"),
    ("-e", "quiet=all", "quiet=ALL\r"),
    ("-X", "verbose", "Verbose"),
    ("-s", "1", "1B"),
    ("-a", "1000", "1k"),
    ("-c -S name -U", "name,calls", "NAME, Calls,"),
]
STAT = [
    ("-e", "syscalls:sys_enter_write,dummy:u", "SYSCALLS:SYS_ENTER_WRITE, Dummy:U,"),
    ("-e", "dummy/period=2000/", "DUMMY/ Period = 2k /"),
    ("-e", "software/config=9/", "SOFTWARE/Config=9/"),
    ("-e syscalls:sys_enter_write --filter", "count > 1024 && comm == \"dd\"",
     "COUNT > 1K && Comm == \"dd\"\r"),
]


class TypedValues(Case):
    def check(self, rows, before, after=(), result=lambda done: done.stdout):
        def outcome(*words):
            return result(self.command(WEFT, *before, *words, *after))

        plain = outcome()
        for options, clean, *forms in rows:
            expected = outcome(*shlex.split(options), clean)
            with self.subTest(f"{options} {clean}"):
                self.assertNotEqual(expected, plain)
            for form in forms:
                with self.subTest(f"{options} {form!r}"):
                    self.assertEqual(outcome(*shlex.split(options), form), expected)

    def test_trace(self):
        maker = Maker(SWITCH)
        events = [maker.sample(SWITCH, time, comm, 7, 120, 0, b"b", pid, 120)
                  for time, comm, pid in [(1, b"a", 1023), (2, b"a", 1024), (3, b"A", 8)]]
        (self.dir / "switches").write_bytes(maker.file(events))
        for rows, file in (TRACE_CALLS, CALLS), (TRACE_EVENTS, EVENTS), (TRACE_SWITCHES, "switches"):
            self.check(rows, ["trace", "-o", "-", "-i", file])

    def test_script_report_and_list(self):
        self.check(SCRIPT, ["script", "-i", EVENTS])
        self.check(REPORT, ["report", "-i", EVENTS])
        self.check([("--percent-limit", "5", "5 %")], ["report", "-i", CALLS])
        self.check(LIST, ["list", "sw"])

    def test_strace(self):
        self.check(STRACE, ["strace", "--backend", " PTRACE", "-e", "execve,exit_group,access"],
                   ["true"], lambda done: re.sub(r"0x[0-9a-f]{6,}", "ADDRESS", done.stderr))

    @needs_root
    def test_stat(self):
        self.check(STAT, ["stat", "-x", ";"],
                   ["dd", "if=/dev/zero", "of=/dev/null", "bs=1500", "count=3", "status=none"],
                   lambda done: [line.split(";")[:3] for line in done.stderr.splitlines()])

    @needs_root
    def test_record(self):
        def header(_):
            return re.findall(rb"cpu-clock/[\w=,]*/\w*", (self.dir / "perf.data").read_bytes())[-1:]

        self.check([("-F", "2000", "2kHz", " 2000 Hz"), ("-c", "1000000", "1M")],
                   ["record", "-e", "cpu-clock:u", "--queue-size", "1.5 MiB", "-m", "64kb, "],
                   ["true"], header)

    @needs_root
    def test_probes(self):
        binary = program("probed")
        self.check([("-D", "main", " main\r\n")], ["probe", "-x", binary, "-D", "members"])
        self.check([("-e", f"uprobe:{binary}:main", f" UProbe: {binary}:main ,")],
                   ["trace", "-o", "-", "-e", "exit_group"], [binary],
                   lambda done: re.findall(r"uprobe:\w+", done.stdout))
