"""The man pages' examples. Those that need a whole machine are in guest/test_walkthroughs.py."""

import shutil
import unittest

from support import OWN_NAMESPACE, WEFT, needs_root
from support.manual import ManualCase, examples


@needs_root
class Examples(ManualCase):
    def test_trace_and_weft(self):
        """One with no command is system-wide, and gets a command to watch."""
        for line in examples("trace.1") + examples("weft.1"):
            with self.subTest(line):
                line += " -a stat /" * (line == "trace -e statx")
                self.assertRegex(self.shell(line, OWN_NAMESPACE), r"\) = |^usage: ")

    @unittest.skipUnless(shutil.which("jq"), "needs jq")
    def test_script(self):
        self.weft("record", "-g", "-e", "sched:sched_process_exit", "make")
        self.check_examples("weft-script.1", [
            r"\A *make +\d+ +[\d.]+: +sched:sched_process_exit: *\n*\Z",
            r"sched:sched_wakeup: comm=", r"\A(do_exit\n){2}\Z"])

    def test_list(self):
        self.check_examples("weft-list.1", [
            r"sched:sched_switch +\[Tracepoint event\]", r"(?s)block:block_rq_issue.*nr_sector",
            r"connect +\[Syscall\]", r"(?s)uprobe//.*terms: .*retprobe"])

    def test_doctor(self):
        self.check_examples("weft-doctor.1", [r"\A(.*backend.*\n){3}", "ok  privileges"])

    def test_strace(self):
        server = self.start("sh", "-c", 'until grep -qs " $$ attached" .printed; do sleep 0.05; done')
        self.check_examples("weft-strace.1", [
            r'access\("/weft/probe/marker", F_OK\) += -1 ENOENT', r"(?s)attached.*exited with 0", r"\A\Z"],
            [("1234", str(server.pid))])
        self.assertEqual((self.dir / "bin/strace").resolve(), WEFT)
        self.assertRegex(self.shell("bin/strace -e access ./app"), r'access\("/weft/probe/marker"')
