"""Calls that tests/differential makes up from the descriptions, against strace."""

import platform
import re
import unittest

import support
from support import strace_oracle


@support.needs_root
@support.needs_newest_strace
class MadeUp(support.Case):
    def compare(self, least, *options):
        done = self.command(support.ROOT / "tests/differential/run", *options, status=None, timeout=1800)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertGreater(int(re.match(r"\d+", done.stdout)[0]), least)

    def test_a_few_of_each_syscall(self):
        self.compare(4000, "--rounds=1", "--calls=50")

    def test_rare_failures_and_sizes(self):
        self.compare(2000, "--seed=11", "--rounds=12", "--mode=-f", "sched_setattr", "clone3", "accept*",
                     "keyctl:KEYCTL_PKEY_*", "keyctl:KEYCTL_DESCRIBE", "bpf:BPF_PROG_LOAD", "bind:AF_TIPC",
                     "ptrace:PTRACE_GET_RSEQ_CONFIGURATION", "rt_sigtimedwait")

    def test_a_null_buffer_has_its_share_of_the_bytes(self):
        self.compare(100, "--seed=71", "--mode=", "--rounds=40", "ioctl:SG_IO", "readv", "capget")

    def test_a_cleared_struct_is_shown_on_a_split_line(self):
        self.compare(200, "--mode=-f", "--rounds=20", "io_uring_register:IORING_REGISTER_PROBE")

    @support.thorough
    def test_each_case_in_each_style(self):
        self.compare(14000, "--rounds=1")

    @support.thorough
    @unittest.skipUnless(platform.machine() == "x86_64", "needs x86_64")
    def test_each_case_of_32_bits(self):
        self.compare(14000, "--rounds=1", "--bits=32")

    @support.thorough
    def test_numbers_that_no_description_names(self):
        traces = []
        for tracer in [support.NEWEST_STRACE], strace_oracle.WEFT_BY_PTRACE:
            self.command(*tracer, "-e", "socket,getsockopt,setsockopt,ioctl,quotactl", "-o", "trace",
                         support.program("sweep"), timeout=600)
            traces.append((self.dir / "trace").read_text().splitlines())
        self.assertGreater(len(traces[0]), 400000)
        pairs = [strace_oracle.Pair(*lines) for lines in zip(*traces, strict=True) if lines[0] != lines[1]]
        strace_oracle.assert_alike(self, pairs, [])
