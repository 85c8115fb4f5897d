"""Resolves kernel probes from the files that the guests use, without a running kernel."""

import re
import shutil
import unittest

import support
from support import probe_oracle
from support.probes import VMLINUX, parse_layout

MODULE = VMLINUX.parent / "auxtest/auxtest.ko"


@unittest.skipUnless(VMLINUX.exists(), "needs the vmlinux that the guest tests fetch")
class Vmlinux(support.Case):
    def probe(self, *words):
        return self.weft("probe", "-k", VMLINUX, *words).stdout

    @unittest.skipUnless(shutil.which("perf"), "needs perf")
    def test_a_sample_agrees_with_perf(self):
        for name in probe_oracle.sample(2, seed=5):
            for outcome in probe_oracle.compare_function(name):
                self.assertTrue(outcome.weft)
                self.assertNotIn(probe_oracle.UNEXPLAINED, outcome.reasons, outcome)

    def test_static_functions_of_one_name_are_counted_from_text(self):
        symbols = probe_oracle.symbols()
        offsets = re.findall(r" _text\+(\d+)", self.probe("--no-inlines", "-D", "c_start"))
        self.assertGreater(len(offsets), 1)
        self.assertCountEqual([symbols["_text"][0] + int(offset) for offset in offsets],
                              symbols["c_start"])
        self.assertEqual(len(self.probe("-D", "c_start@crypto/proc.c").splitlines()), 1)

    def test_lines_of_a_syscall_are_those_of_its_body(self):
        self.assertIn(" __do_sys_keyctl+", self.probe("-D", "__x64_sys_keyctl:20"))

    def test_dwarf_and_btf_give_one_layout(self):
        self.command("objcopy", "--only-section=.BTF", "--strip-all", VMLINUX, "btf")
        from_btf = self.weft("probe", "-k", "btf", "--layout", "sk_buff").stdout
        self.assertEqual(parse_layout(self.probe("--layout", "sk_buff")), parse_layout(from_btf))

    @unittest.skipUnless(MODULE.exists(), "needs the guests' test module")
    def test_a_module_is_relocated(self):
        line = self.weft("probe", "-m", MODULE, "-D", "auxtest_event_init event->attr.type").stdout
        self.assertRegex(line, r"^p:probe/auxtest_event_init auxtest:auxtest_event_init\+0 "
                               r"type=\+\d+\(%di\):u32\n$")
