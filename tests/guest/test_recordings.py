"""record, script, report and stat on the whole machine, with probes and AUX data, beside perf."""

import os
import pathlib
import re
import shutil
import struct
import subprocess
import unittest

from support import WEFT, Case, perf_data, program

PMUS = pathlib.Path("/sys/bus/event_source/devices")
needs_perf = unittest.skipUnless(shutil.which("perf"), "needs perf")


def setUpModule():
    if not (PMUS / "auxtest").exists():
        subprocess.run(["insmod", os.environ["AUXTEST_MODULE"]], check=True)
        unittest.addModuleCleanup(subprocess.run, ["rmmod", "auxtest"], check=True)


class WholeMachine(Case):
    @needs_perf
    def test_a_kernel_probe_with_callchains(self):
        self.weft("record", "-e", "kprobe:icmp_rcv", "-ag", "--", "busybox", "ping", "-c1", "127.0.0.1")
        mine, perfs = (self.command(tool, "script", "--max-stack", "2").stdout for tool in (WEFT, "perf"))
        self.assertEqual(re.findall(r"\t\w+ (\w+)\+", mine), ["icmp_rcv", "ip_protocol_deliver_rcu"] * 2)
        self.assertEqual(mine, perfs)

    def test_counting(self):
        lines = self.weft("stat", "-a", "-e", "kmem:kmalloc", "-I", "100", "--interval-count", "2",
                          "ls", "-R", "/sys").stderr.splitlines()
        self.assertEqual(lines[0], "#           time             counts unit events")
        self.assertGreater(sum(int(line.split()[1]) for line in lines[1:]), 0)

    @needs_perf
    def test_perfs_compressed_syscalls(self):
        self.command("perf", "record", "-z", "-N", "-B", "--no-bpf-event", "-o", "perf.data", "-e",
                     "raw_syscalls:sys_enter,raw_syscalls:sys_exit", program("recorded"), status=3)
        calls = self.trace_json("-i", "perf.data", "-e", "getppid,write")
        self.assertEqual([call["name"] for call in calls], ["getppid"] * 4 + ["write"])
        self.assertEqual(calls[-1]["ret"], 200000)


class AuxData(Case):
    def test_a_recorder_that_is_itself_recorded(self):
        self.weft("record", "-o", "dbg.data", "-e", "kprobe:perf_aux_output_end/call-graph=fp/", "--",
                  WEFT, "record", "-o", "aux.data", "-e", "auxtest//", "--", "taskset", "-c", "1", "ls")
        notices = [line for line in self.trace_json("-i", "aux.data") if line["name"] == "auxtest:aux"]
        self.assertTrue(notices)
        self.assertIn(" perf_aux_output_end+0x", self.weft("script", "-i", "dbg.data").stdout)

        ends = {}
        for _, kind, record in perf_data.records_of((self.dir / "aux.data").read_bytes()):
            if kind == perf_data.AUXTRACE:
                size, offset, _, _, _, cpu = struct.unpack_from("<QQQIII", record, 8)
                self.assertEqual(offset, ends.get(cpu, 0))
                self.assertEqual(record[48:], bytes(n % 251 for n in range(offset, offset + size)))
                ends[cpu] = offset + size
        self.assertEqual(sum(ends.values()), sum(int(str(line["args"]["size"]), 0) for line in notices))
        if shutil.which("perf"):
            self.command("perf", "script", "-i", "aux.data")


@needs_perf
class DecoderInformation(Case):
    """The test PMU stands in for real ones, under their names in a made-up sysfs tree."""

    def dump(self, pmu, files, terms=""):
        files = {"type": (PMUS / "auxtest/type").read_text(), **files}
        for name, text in files.items():
            path = self.dir / "devices" / pmu / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        self.command("unshare", "-m", "sh", "-c", f'mount --bind devices {PMUS} && exec "$@"', "sh",
                     WEFT, "record", "-e", f"{pmu}/{terms}/", "true")
        text = self.command("perf", "report", "-D").stdout
        self.assertRegex(text, r"PERF_RECORD_AUXTRACE size")
        self.assertRegex(text, r"AUX events: +[1-9]")
        data = (self.dir / "perf.data").read_bytes()
        flags, = struct.unpack_from("<Q", data, struct.unpack_from("<Q", data, 24)[0] + 40)
        self.assertFalse(flags >> 25 & 1, "use_clockid")
        return re.sub(r"[ \t]+", " ", text)

    def test_intel_pt(self):
        text = self.dump("intel_pt", {
            "format/tsc": "config:10", "format/noretcomp": "config:11", "format/mtc": "config:9",
            "format/mtc_period": "config:14-17", "format/cyc": "config:1", "max_nonturbo_ratio": "28",
            "tsc_art_ratio": "200:2"})
        for line in ("TSC bit 0x400", "NoRETComp bit 0x800", "MTC bit 0x200", "TSC:CTC numerator 200",
                     "TSC:CTC denominator 2", "CYC bit 0x2", "Max non-turbo ratio 28", "Per-cpu maps 1",
                     "Intel Processor Trace data"):
            self.assertIn(line, text)

    def test_coresight(self):
        registers = {"trcidr/trcidr0": "0x28000ea1", "trcidr/trcidr1": "0x4100f403",
                     "trcidr/trcidr2": "0x488", "trcidr/trcidr8": "0x0", "mgmt/trcauthstatus": "0xcc"}
        text = self.dump("cs_etm", {"format/timestamp": "config:28", "format/slow": "config:34", **{
            f"cpu{cpu}/{name}": value for cpu in (0, 1) for name, value in registers.items()}},
            "timestamp,slow")
        for line in "TRCCONFIGR 800", "TRCIDR0 28000ea1", "TRCIDR1 4100f403", "TRCAUTHSTATUS cc":
            self.assertEqual(text.count(line), 2, line)
        self.assertIn("CoreSight ETMV4I Trace data", text)

    def test_arm_spe(self):
        text = self.dump("arm_spe_0", {"format/ts_enable": "config:10"})
        self.assertIn(f"PMU Type {(PMUS / 'auxtest/type').read_text()}", text)
        self.assertIn("ARM SPE data", text)
