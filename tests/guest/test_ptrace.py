"""The ptrace backend on other kernels, which also have Yama."""

import pathlib

from e2e.source import test_ptrace
from support.users import AS_ORDINARY_USER

YAMA = pathlib.Path("/proc/sys/kernel/yama/ptrace_scope")


class OtherKernels(test_ptrace.Unprivileged):
    check_unharmed_by = test_ptrace.Attaching.check_unharmed_by
    test_attach = test_ptrace.Attaching.test_attach_and_detach_interrupt_nothing
    test_exec_by_a_thread = test_ptrace.Commands.test_exec_by_a_thread
    test_job_control = test_ptrace.Commands.test_job_control

    def test_yama_is_named_and_allows_a_command(self):
        self.addCleanup(YAMA.write_text, YAMA.read_text())
        YAMA.write_text("1")
        other = self.start("sleep", "600", **AS_ORDINARY_USER)
        done = self.command(*self.words, "-p", other.pid, status=125, **AS_ORDINARY_USER)
        self.assertIn("kernel.yama.ptrace_scope is 1", done.stderr)
        self.assertIn("execve(", self.run_traced("true"))
