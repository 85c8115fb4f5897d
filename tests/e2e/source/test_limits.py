"""Filters, probes and event lists work up to their stated limits, and are refused cheaply after."""

import os

import support
from support import TRACE, WEFT, needs_root, program

APP = program("probed")
# Processor time rather than the clock's, so that a busy machine changes nothing.
CAPPED = ["prlimit", f"--as={512 << 20}", f"--cpu={60 if support.IN_GUEST else 5}"]
HUGE = 120000  # near the longest word that a command line can have


class Limits(support.Case):
    def refused(self, message, *words, status):
        self.assertIn(message, self.command(*CAPPED, *words, status=status).stderr)

    def trace_refuses(self, message, *words):
        self.refused(message, TRACE, *words, "touch", "ran", status=125)
        self.assertFalse((self.dir / "ran").exists())

    def probe_refuses(self, message, *words):
        self.refused(message, WEFT, "probe", "-x", APP, *words, status=1)

    def probe(self, *words):
        return self.command(*CAPPED, WEFT, "probe", "-x", APP, *words).stdout

    def test_syscall_filters(self):
        for fits, too_much, message in [
                ("fd == 1".ljust(4096), "fd == 1".ljust(4097), "longer than 4096 bytes"),
                ("fd == 1", "(" * HUGE, "longer than 4096 bytes"),
                ("(" * 32 + "fd == 1" + ")" * 32, "(" * 33 + "fd" + ")" * 33, "more than 32 deep"),
                ("!" * 32 + "fd", "!" * 4000 + "fd", "more than 32 deep"),
                ("||".join(["fd"] * 128), "||".join(["fd"] * 129), "more than 256")]:
            with self.subTest(message):
                lines = self.trace("--backend", "ptrace", "-e", "write", "--filter", fits, "echo",
                                   under=CAPPED)
                self.assertEqual(len(lines), 1)
                self.trace_refuses(message, "-e", "write", "--filter", too_much)

    def test_unwind_entries_that_ask_for_gigabytes(self):
        for entry in (".cfi_undefined 50000000",
                      r".cfi_undefined 100000\n.rept 500\n.cfi_remember_state\n.endr"):
            self.command("cc", "-xc", "-", "-o", "app", input=f"""
                int getppid(void);
                int main(void) {{ __asm__("{entry}"); return !getppid(); }}""")
            tracer = self.start(TRACE, "-o", "out", "--backend", "ptrace", "-e", "getppid",
                                "--call-graph", "dwarf", "./app")
            _, status, usage = os.wait4(tracer.pid, 0)
            self.assertEqual(status, 0)
            self.assertRegex((self.dir / "out").read_text(), r"\n +main \(")
            self.assertLess(usage.ru_maxrss, 256 << 10)

    def test_event_filters(self):
        self.trace_refuses("longer than 4096 bytes", "-e", "sched:sched_switch", "--filter",
                           "prev_pid == 1 || " * 7000 + "prev_pid == 1")

    def test_event_lists(self):
        lines = self.trace("--backend", "ptrace", "-e", ",".join(["write"] * 4096), "echo",
                           under=CAPPED)
        self.assertEqual(len(lines), 1)
        self.trace_refuses("at most 4096 items", "-e", ",".join(["write"] * 4097))

    def test_probes(self):
        self.assertEqual(self.probe("-D", "members".ljust(4091) + "total"), self.probe("-D", "members total"))
        for action in "-D", "-V", "-L":
            self.probe_refuses("at most 4096 bytes", action, "members".ljust(4092) + "total")
        self.probe_refuses("at most 4096 bytes", "-D", "members node" + "->next" * (HUGE // 6))
        self.probe_refuses("at most 4096 bytes", "-D", f"p:a/b {APP}:0x0" + " %sp" * (HUGE // 4))
        self.assertEqual(self.probe("-D", "members" + " total" * 128).count("=@"), 128)
        self.probe_refuses("at most 128 arguments", "-D", "members" + " total" * 129)
        self.assertEqual(self.probe("-D", "members node" + "->next" * 32).count("("), 32)
        self.probe_refuses("at most 32 members", "-D", "members node" + "->next" * 33)

    @needs_root
    def test_probes_for_one_run(self):
        self.trace_refuses("at most 4096 bytes", "-e", f"uprobe:{APP}:members " + "a" * HUGE)
        self.trace_refuses("limit of 4094 bytes",
                           "-e", f"uprobe:{APP}:members" + f" {'n' * 22}=total" * 128)

    def test_filters_of_names(self):
        for fits in "(main".ljust(1023) + ")", "(" * 64 + "main" + ")" * 64:
            self.assertEqual(self.probe("-F", fits), "main\n")
        for too_long in "(main".ljust(1024) + ")", "a*|" * (HUGE // 3) + "b":
            self.probe_refuses("at most 1024 bytes", "-F", too_long)
        self.probe_refuses("at most 64 deep", "-F", "(" * 65 + "main" + ")" * 65)
