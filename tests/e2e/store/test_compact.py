"""The small form, weft convert, and --from and --to."""

import datetime
import json
import os
import random
import re
import struct

from e2e.store.test_perf_files import needs_perf
from support import ROOT, TRACE, needs_root, program, wait_until
from support.manual import ManualCase
from support.steps import STEPS, StepsCase, numbers

SAMPLES = ROOT / "tests/e2e/recordings"
CHECKPOINT = 1


def blocks_of(data):
    """The start, end, kind and count_before of each, by docs/recording-format.md."""
    blocks, start = [], 96
    while start < len(data):
        size, kind, count = struct.unpack_from("<II20xQ", data, start + 12)
        blocks.append((start, start := start + 64 + size, kind, count))
    return blocks


class Convert(ManualCase):
    def lines(self, name):
        return self.trace("-i", name, "--format", "json"), self.trace("-i", name, "--format", "strace")

    def test_there_and_back(self):
        self.weft("convert", "-i", SAMPLES / "version1-calls.data", "-o", "small")
        self.weft("convert", "-i", "small", "-o", "large")
        for name, first in ("small", b"\x10"), ("large", b"\x68"):
            self.assertEqual(self.lines(name), self.lines(SAMPLES / "version1-calls.data"))
            self.assertEqual((self.dir / name).read_bytes()[8:9], first)
            self.assertEqual((self.dir / name).stat().st_mode & 0o777, 0o600)

    def test_through_pipes(self):
        self.shell(f"cat {SAMPLES}/version1-calls.data | weft convert -i - -o - | weft convert -i - -o - >back")
        self.assertEqual(self.lines("back"), self.lines(SAMPLES / "version1-calls.data"))
        self.assertEqual((self.dir / "back").stat().st_mode & 0o777, 0o600)

    def test_a_hardware_trace_is_refused(self):
        done = self.weft("convert", "-i", SAMPLES / "version1-events.data", "-o", "small", status=1)
        self.assertIn("holds a hardware trace", done.stderr)
        self.assertFalse((self.dir / "small").exists())

    @needs_root
    @needs_perf
    def test_perf_sees_the_same(self):
        self.command(TRACE, "record", "-g", "-e", "getppid,syscalls:sys_enter_getppid", program("recorded"),
                     status=3)
        self.check_examples("weft-convert.1", ["to small.data", "to part.data"])
        perfs = self.command("perf", "script", "--no-inline").stdout
        self.assertIn(" often+0x", perfs)
        self.weft("convert", "-i", "small.data", "-o", "back.data")
        self.assertEqual(self.command("perf", "script", "--no-inline", "-i", "back.data").stdout, perfs)
        self.assertEqual(self.weft("script", "-i", "small.data").stdout, self.weft("script").stdout)

    @needs_root
    def test_the_recipe(self):
        lines = re.findall(r"^\$ (.*big.data[^#\n]*)", (ROOT / "docs/recipes.md").read_text(), re.M)
        for line, answer in zip(lines, ["to big.data", "access", "to perf.data"], strict=True):
            line = line.replace("12:00:05", "$(date -d -1min +%T)").replace("12:00:06", "$(date -d 1min +%T)")
            self.assertIn(answer, self.shell(line))


@needs_root
class Live(StepsCase):
    def test_real_programs_take_at_most_40_bytes_a_call(self):
        done = self.record("--compact", "sh", "-c", "find /usr/include /usr/share/doc -ls >/dev/null")
        calls = int(re.search(r"\((\d+) calls", done.stderr)[1])
        self.assertLessEqual((self.dir / "perf.data").stat().st_size, 40 * calls)

    def test_a_killed_recorder_leaves_what_is_a_second_old(self):
        tracer = self.start_trace("record", "--compact", "-e", "lseek", STEPS, 50, "wait")
        data = self.dir / "perf.data"
        wait_until(lambda: data.exists() and data.stat().st_size and self.recorded(data), "a block")
        tracer.kill()
        tracer.wait()
        self.assertEqual(self.recorded("perf.data"), list(range(1, 51)))
        self.assertIn("was cut short", self.done.stderr)
        self.assertEqual((self.dir / "perf.data").stat().st_mode & 0o777, 0o600)

    def test_the_tree_of_a_range(self):
        self.record("--compact", STEPS, 1, "apart=9", "nap=50")
        calls = self.trace_json("-i", "perf.data", "-e", "lseek")
        (_, whole), (_, part) = ([each for each in self.trace_json("-i", "perf.data", "--tree", *words) if "pid" in each]
                                 for words in ((), ("--from", f"{calls[3]['ts']}ns", "--to", f"{calls[6]['ts']}ns")))
        self.assertEqual(part["ts"], whole["ts"])
        self.assertEqual(part["ts"] + part["dur"], calls[6]["ts"] + calls[6]["dur"])

    def test_a_full_disk(self):
        (self.dir / "small").mkdir()
        done = self.command("unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=8k none small; "$@"', "sh",
                            TRACE, "record", "--compact", "-o", "small/out", STEPS, 20000, status=125)
        self.assertIn("cannot write to small/out: No space left", done.stderr)


class Blocks(StepsCase):
    """test_compatibility.py says what the sample holds."""

    def setUp(self):
        super().setUp()
        self.data = (SAMPLES / "version2.data").read_bytes()
        self.blocks = blocks_of(self.data)
        self.whole = self.replay(self.data)

    def replay(self, data, *words):
        (self.dir / "changed").write_bytes(data)
        return self.trace_json("-i", "changed", *words)

    def test_any_damage_costs_one_block(self):
        chance = random.Random(1)
        calls = [each for each in self.whole if each.get("name") == "lseek"]
        for (start, end, kind, count), following in zip(self.blocks[1:], self.blocks[2:]):
            for place in chance.randrange(start, start + 64), chance.randrange(start + 64, end):
                with self.subTest(kind=kind, place=place):
                    damaged = bytearray(self.data)
                    damaged[place] ^= 1 << chance.randrange(8)
                    objects = self.replay(damaged)
                    missing = following[3] - count
                    self.assertEqual(self.done.stderr.count("\n"), 1)
                    self.assertRegex(self.done.stderr, f"from offset {start:#x}; weft skipped {missing} calls")
                    self.assertEqual([each["count"] for each in objects if each["type"] == "lost"],
                                     [missing] * bool(missing))
                    kept = [each for each in objects if each.get("name") == "lseek"]
                    self.assertEqual(kept, [call for call in calls if call in kept])
                    self.assertEqual(len(kept) == len(calls), kind == CHECKPOINT)
                    self.assertGreaterEqual(len(kept), len(calls) - missing)

    def test_without_the_first_block_it_starts_at_a_checkpoint(self):
        objects = self.replay(self.data[:100] + self.data[200:])
        self.assertEqual([each for each in objects if each["type"] != "lost"][-10:], self.whole[-10:])
        self.assertIn("is damaged in 1 place", self.done.stderr)

    def test_a_damaged_start(self):
        self.assertEqual(self.replay(bytes(96) + self.data[96:])[-10:], self.whole[-10:])
        self.assertIn("is damaged in 1 place, from offset 0;", self.done.stderr)
        self.assertEqual(self.replay(bytes(200) + self.data[200:], "--from", "1ns")[-10:], self.whole[-10:])

    def test_two_recordings_in_one_file(self):
        self.assertEqual(self.replay(self.data * 2), self.whole)
        self.assertIn(f"goes on after its end at offset {len(self.data):#x}", self.done.stderr)

    def test_zeros_after_a_crash(self):
        objects = self.replay(self.data[:self.blocks[-2][0] + 80] + bytes(8192))
        self.assertEqual(numbers(objects), numbers(self.whole)[:len(numbers(objects))])
        self.assertTrue(numbers(objects))
        self.assertIn("and all from the last place on", self.done.stderr)

    def test_a_range_is_the_calls_that_began_or_returned_in_it(self):
        self.weft("convert", "-i", "changed", "-o", "large")
        chance = random.Random(2)
        times = [each["ts"] | 1 for each in self.whole]
        for _ in range(6):
            first, last = sorted(chance.sample(times, 2))
            words = "--from", f"{first}ns", "--to", f"{last}ns", "-e", "lseek,syscalls:*"
            wanted = [each for each in self.whole if "lseek" in each.get("name", "")
                      and any(first <= each["ts"] + part <= last for part in (0, each.get("dur", 0)))]
            self.assertEqual(self.replay(self.data, *words), wanted)
            self.assertEqual(self.trace_json("-i", "large", *words), wanted)

    def test_from_reads_nothing_before_its_checkpoint(self):
        start = self.blocks[0][0] + 70
        damaged = self.data[:start] + b"damage" + self.data[start + 6:]
        last = next(each for each in reversed(self.whole) if each.get("name") == "lseek")
        for data in damaged, damaged[:self.blocks[-1][0]]:  # with the index, and without
            self.assertEqual(self.replay(data, "--from", f"{last['ts']}ns", "-e", "lseek")[-1], last)
            self.assertNotIn("damaged", self.done.stderr)

    def test_each_way_to_name_a_line(self):
        zone = {"env": {**os.environ, "TZ": "EST5"}}
        whole = ["-i", "changed", "-e", "lseek"]
        day = json.loads(self.trace(*whole, "--format", "json")[0])["wall_clock"]
        local = datetime.datetime.fromisoformat(day[:19]) - datetime.timedelta(hours=5)
        for options, form in (([], "{}"), (["-T"], "{}"), (["--wall-clock"], "{}"),
                              (["--wall-clock"], f"{local.date()} {{}}"),
                              (["--wall-clock"], f"{local.date()}T{{}}-05:00")):
            with self.subTest(form):
                lines = self.trace(*whole, *options, **zone)[-8:-4]  # a call and its frames
                time = form.format(lines[0].split()[0])
                self.assertEqual(self.trace(*whole, *options, "--from", time, "--to", time, **zone), lines)

    def test_ranges_that_hold_nothing(self):
        self.assertEqual(self.replay(self.data, "--from", "1h"), [])
        self.assertIn("nothing lies between --from and --to", self.done.stderr)
        for name in "changed", SAMPLES / "version1-calls.data":
            self.trace("-i", name, "--from", 2, "--to", 1, status=125)
            self.assertIn("--to is before --from", self.done.stderr)
