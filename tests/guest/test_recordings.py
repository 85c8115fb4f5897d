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

    def record(self, pmu, files, terms, *words, status=0):
        shutil.rmtree(self.dir / "devices", ignore_errors=True)
        files = {"type": (PMUS / "auxtest/type").read_text(), **files}
        for name, text in files.items():
            path = self.dir / "devices" / pmu / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        return self.command("unshare", "-m", "sh", "-c", f'mount --bind devices {PMUS} && exec "$@"', "sh",
                            WEFT, "record", "-e", f"{pmu}/{terms}/", *words, "true", status=status).stderr

    def dump(self, pmu, files, terms="", *words):
        self.record(pmu, files, terms, *words)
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
                     "Intel Processor Trace data", "Have sched_switch 2", "PERF_RECORD_SWITCH "):
            self.assertIn(line, text)

    def test_intel_pt_on_whole_cpus(self):
        text = self.dump("intel_pt", {"format/tsc": "config:10"}, "", "-a")
        for line in "Have sched_switch 3", "PERF_RECORD_SWITCH_CPU_WIDE ":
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

    def test_coresight_timestamps(self):
        etm4, ete = 0x4040404040404040, 0x5050505050505050
        text = self.dump("cs_etm", {
            "format/timestamp": "config:4-7", "format/slow": "config:34",
            "cpu0/trcidr/trcidr0": "0x28000ea1", "cpu0/trcidr/trcidr1": "0x4100f403", "cpu0/ts_source": "-1",
            "cpu1/trcidr/trcidr0": "0x28000ea1", "cpu1/trcidr/trcidr1": "0x4100fff0", "cpu1/ts_source": "1",
            "cpu1/mgmt/trcdevarch": "0x47705a13"}, "slow")
        self.assertEqual(text.count("TRCCONFIGR 800"), 2)
        info, = (record for _, kind, record in perf_data.records_of((self.dir / "perf.data").read_bytes())
                 if kind == perf_data.AUXTRACE_INFO)
        self.assertEqual([word for word, in struct.iter_unpack("<q", info[40:])],
                         [etm4, 0, 8, 0x800, 0x10, 0x28000ea1, 0x4100f403, 0, 0, 0, -1,
                          ete, 1, 9, 0x800, 0x12, 0x28000ea1, 0x4100fff0, 0, 0, 0, 0x47705a13, 1])

    def test_coresight_leaves_out_the_cpus_that_it_cannot_trace(self):
        one = {"format/sinkless": "config1:0-63", "cpu1/trcidr/trcidr0": "0x28000ea1"}
        both = {**one, "cpu0/trcidr/trcidr0": "0x28000ea1"}
        for files, terms, cause in (one, "sinkless=1", "ETM"), (both, "sinkless=1", "path to a sink"):
            said = self.record("cs_etm", files, terms, "taskset", "-c", "1")
            self.assertIn(f"cannot trace: CPU 0 has no {cause}\n", said)
            self.assertRegex(said, r"cs_etm: [1-9]\d* bytes")
        self.assertIn("can trace no CPU: CPU 0 has no ETM, CPU 1 has no path to a sink",
                      self.record("cs_etm", one, "sinkless=2", status=125))

    def test_arm_spe(self):
        text = self.dump("arm_spe_0", {"format/ts_enable": "config:10"})
        self.assertIn(f"PMU Type {(PMUS / 'auxtest/type').read_text()}", text)
        self.assertIn("ARM SPE data", text)
