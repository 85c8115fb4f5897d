"""AUX notices and data, from the test PMU, whose byte at offset N is N % 251."""

import os
import signal
import struct
import subprocess

import support
from support.events import MAKER

AUXTRACE = 71
ON_CPU_1 = ("taskset", "-c", "1")  # on CPU 0 the kernel does not stop a truncated event


def setUpModule():
    if not os.path.isdir("/sys/bus/event_source/devices/auxtest"):
        subprocess.run(["insmod", os.environ["AUXTEST_MODULE"]], check=True)


def pattern(offset, size):
    return (bytes(range(251)) * (size // 251 + 2))[offset % 251:][:size]


def pieces(path):
    """The offset and the bytes of each AUXTRACE record of a perf.data file."""
    data = path.read_bytes()
    place, size = struct.unpack_from("QQ", data, 40)
    end = place + size
    while place < end:
        kind, _, length = struct.unpack_from("IHH", data, place)
        if kind == AUXTRACE:
            size, offset = struct.unpack_from("QQ", data, place + 8)
            yield offset, data[place + length:][:size]
            length += size
        elif kind == 66:  # tracing data, which also follows its record
            length += struct.unpack_from("I", data, place + 8)[0]
        place += length


def number(value):
    return int(value, 0) if isinstance(value, str) else value


class Aux(support.Case):
    def notices(self, objects):
        return [{**item["args"], **{key: number(item["args"][key]) for key in ("offset", "size", "head")}}
                for item in objects if item.get("name") == "auxtest:aux"]

    def test_every_byte_arrives_once_across_wraps_and_truncation(self):
        self.command(*ON_CPU_1, support.WEFT, "record", "-o", "data", "-m", "64,16", "-e",
                     "auxtest/chunk=3000/", MAKER, "spin_unread", 120)
        notices = self.notices(self.trace_json("-i", "data"))
        total = notices[-1]["head"]
        truncated = [i for i, notice in enumerate(notices) if "PERF_AUX_FLAG_TRUNCATED" in notice["flags"]]

        self.assertEqual([notice["offset"] for notice in notices],
                         [0] + [notice["head"] for notice in notices[:-1]])
        self.assertLess(truncated[0], len(notices) - 1, "the event was not restarted")
        self.assertGreater(total, 65536)
        self.assertIn(f"auxtest: {total} bytes in {len(notices)} AUX notices, {len(truncated)} truncated",
                      self.done.stderr)
        joined = b""
        for offset, data in pieces(self.dir / "data"):
            self.assertIn(joined[offset:], [bytes(padding) for padding in range(8)])
            joined = joined[:offset] + data
        self.assertTrue(joined[:total] == pattern(0, total))
        self.assertLess(len(joined), total + 8)

    def test_no_notice_has_its_data_in_two_pieces(self):
        self.command(*ON_CPU_1, support.WEFT, "record", "-o", "data", "-m", "64,32M", "-e",
                     "auxtest/chunk=1000000,period_us=20000/", "sh", "-c",
                     f"kill -STOP $PPID; {MAKER} spin 1000; kill -CONT $PPID")
        spans = [(offset, offset + len(data)) for offset, data in pieces(self.dir / "data")]
        self.assertGreater(max(end - start for start, end in spans), 16 << 20)
        self.assertEqual([notice for notice in self.notices(self.trace_json("-i", "data"))
                          if not any(start <= notice["offset"] and notice["head"] <= end
                                     for start, end in spans)], [])

    def test_lines_beside_a_probe(self):
        lines = self.trace("-m", "64,4", "-e", "auxtest/chunk=3000,flags=12,period_us=4000/", "-e",
                           "kprobe:perf_aux_output_end size=$arg2:u64", MAKER, "spin", 100, under=ON_CPU_1)
        self.assertRegex(lines[0], r"auxtest:itrace_start\(pid: (\d+), tid: \1\)$")
        self.assertRegex(lines[1], r"kprobe:perf_aux_output_end\(.*size: 3000\)$")
        self.assertRegex(lines[2], r" auxtest:aux\(offset: 0, size: 0xbb8, head: 0xbb8, "
                                   r"flags: PARTIAL\|COLLISION\)$")
        handovers = [line for line in lines if "auxtest:aux(" in line]
        self.assertEqual(len(handovers), sum("kprobe:" in line for line in lines))
        for line in handovers:
            offset, head = (int(line.split(key)[1].split(",")[0], 0) for key in ("offset: ", "head: "))
            self.assertEqual("wrapped" in line, offset // 16384 != head // 16384, line)

    def test_snapshots_keep_the_newest_bytes(self):
        script = f"{MAKER} spin 100; kill -{signal.SIGUSR2.value} $PPID; sleep 0.5; {MAKER} spin 100"
        self.command(*ON_CPU_1, support.WEFT, "record", "-o", "data", "--snapshot", "-m", "64,4",
                     "-e", "auxtest//", "sh", "-c", script)
        taken = list(pieces(self.dir / "data"))
        self.assertEqual([len(data) for _, data in taken], [16384, 16384])
        self.assertTrue(all(offset > 0 and data == pattern(offset, 16384) for offset, data in taken))

    def test_listing_and_mistakes(self):
        self.assertRegex(self.weft("list", "-v", "pmu").stdout,
                         r"auxtest// +\[PMU with an AUX area\]\n +terms: chunk, flags, period_us, sinkless\n")
        self.trace("-e", "auxtest/period_us=1/", "true", status=125)
        self.assertIn("cannot open auxtest/period_us=1/: Invalid argument", self.done.stderr)
