"""The walk-throughs of docs/recipes.md, and the man pages' examples that need a whole machine."""

import os
import re
import subprocess
import sys
import unittest

from support import ROOT
from support.manual import ManualCase

HAS_DWARF = os.path.exists(f"/usr/lib/debug/boot/vmlinux-{os.uname().release}")
SERVICE = """import os, time
print(flush=True)
while True:
    os.statvfs("/dev/shm"), bytearray(4096), time.sleep(0.02)"""


def setUpModule():
    if not os.path.isdir("/sys/bus/event_source/devices/auxtest"):
        subprocess.run(["insmod", os.environ["AUXTEST_MODULE"]], check=True)


def steps(title):
    """Each command of a walk-through, with the lines that the page shows under it."""
    section = (ROOT / "docs/recipes.md").read_text().split(f"### {title}\n")[1].split("\n### ")[0]
    session = "".join(re.findall(r"```console\n(.*?)```", section, re.S)).replace("\\\n", "")
    return [step.splitlines() for step in re.split(r"(?m)^\$ ", session)[1:]]


def pattern(shown):
    """Values and results must be as shown. Other numbers, spacing and what '...' hides may differ."""
    pieces = re.findall(r"\.\.\.|[:=] -?\d\w*|\( *[\d.]* *(?:ms)?\)|\d[\dxa-f.]*| +|.", shown.strip())
    loose = {r"\.\.\.": ".*", r"\(.+": r"\(.*\)", r"\d.*": r"\d[\dxa-f.]*", " +": r"[ \t]+"}
    return "".join(next((loose[kind] for kind in loose if re.fullmatch(kind, piece)), re.escape(piece))
                   for piece in pieces)


class Guest(ManualCase):
    def start_service(self):
        """Something on the machine that the commands did not start."""
        self.start(sys.executable, "-Sc", SERVICE, stdout=subprocess.PIPE).stdout.readline()


class WalkThroughs(Guest):
    def follow(self, title):
        self.assertTrue(steps(title))
        for command, *shown in steps(title):
            in_order = r"\n(?:.*\n)*?".join(rf"^[ \t]*{pattern(line)}[ \t]*" for line in shown)
            printed = self.shell(command)
            self.assertTrue(re.search(in_order, printed, re.M), f"{command}\n{printed[:3000]}")

    def test_who_uses_a_syscall(self):
        self.start_service()
        self.follow("Who uses a syscall?")

    @unittest.skipUnless(HAS_DWARF, "needs the kernel's debuginfo")
    def test_a_backtrace_from_a_kernel_line(self):
        self.follow("A backtrace from any kernel line")

    def test_counting_a_library_call(self):
        self.start_service()
        self.addCleanup(self.weft, "probe", "-q", "--del", "probe_libc:*")
        self.follow("Counting a library call across the machine")

    def test_checking_a_patch(self):
        self.follow("Checking a kernel patch with a probe")

    def test_watching_an_aux_buffer(self):
        self.follow("Watching one tracer's AUX buffer from another")


@unittest.skipIf(HAS_DWARF, "the other guest runs them, and sooner")
class Examples(Guest):
    def add_probes(self, *words):
        self.addCleanup(self.weft, "probe", "-q", "--del", "probe*:*")
        self.weft("probe", *words)

    def test_probe(self):
        self.check_examples("weft-probe.1", [
            r"\n +4 +return access", r"size_t\tlen\n", "probe_app:parse_L4",
            r'parse_L4\(.*len: 18, text: "/weft/probe/marker"', "Removed event: probe_app:parse_L4",
            r"(?s)sendto\(.*size: 1234, sk_sndbuf: 60000", r"(?s)struct sk_buff {.* truesize;"])

    def test_record(self):
        self.start_service()
        (self.dir / "Makefile").write_text("-include absent\nall:\n")
        self.add_probes("user_statfs")
        self.add_probes("-x", "libc", "malloc")
        self.check_examples("weft-record.1", [
            "wrote", r"python3 .* probe:user_statfs: .*\n\t\w+ user_statfs\+",
            "wrote", r"% +\d+ +python3 +libc.so.6 +\[\.\] \w*malloc",
            "wrote", r"make/\d+ openat\(.* = -1 ENOENT",
            r"(?s)bytes of AUX data.*to dbg.data \([1-9]"],
            [("sleep 5", "sleep 1"), ("cs_etm", "auxtest")])

    def test_report(self):
        self.add_probes("-x", "libc", "malloc")
        self.check_examples("weft-report.1", [
            "wrote", r"(?s)make +libc.so.6 +\[\.\] \w*malloc.*--", "wrote", r"% +\d+ +sleep"])

    def test_stat(self):
        self.check_examples("weft-stat.1", [
            r"\n +[\d.]+ +[\d,]+ +kmem:kmalloc", r"(?s)for 'make'.*\d +kmem:kmalloc", r"(?m)^1,,uprobe:"],
            [("-I 1000", "-I 1000 --interval-count 1")])
