"""The options of the default format, and JSON against its schema."""

import datetime
import json
import os
import pty
import re
import time

import jsonschema

import support

SAMPLE = support.program("line_sample")
HOSTILE = b"\033[2J\n\342\200\256\"\\>\377"
SCHEMA = jsonschema.Draft202012Validator(
    json.loads((support.ROOT / "docs/json.schema.json").read_text()))


class DefaultFormat(support.Case):
    def first_lseek(self, *options):
        return self.trace("-e", "lseek", *options, SAMPLE, status=3)[0]

    def test_options(self):
        self.assertRegex(self.first_lseek(),
                         r"^     0\.000 \([ \d]\d+\.\d{3} ms\): line_sample/\d+ "
                         r"lseek\(fd: -1, offset: 1, whence: END\) = "
                         r"-1 EBADF \(Bad file descriptor\)$")
        self.assertRegex(self.first_lseek("--no-comm", "--show-prefix"),
                         r"\): \d+ lseek.*: SEEK_END")
        self.assertIn("exit_group() = ?", self.trace("-e", "exit_group", "true")[0])
        self.assertIn("(error_code: 0)", self.trace("-e", "exit_group", "--show-zeros", "true")[0])

    def test_clocks(self):
        before = time.monotonic() * 1000
        shown = float(self.first_lseek("-T").split()[0])
        self.assertTrue(before <= shown <= time.monotonic() * 1000)
        self.assertRegex(self.first_lseek("--wall-clock"), r"^\d\d:\d\d:\d\d\.\d{6} \(")

    def on_terminal(self, *options, **environment):
        terminal, device = pty.openpty()
        with open(terminal, "rb", buffering=0) as screen, open(device, "wb") as stderr:
            self.command(support.TRACE, "-e", "exit_group", *options, "true", stderr=stderr,
                         env={"PATH": os.environ["PATH"], **environment})
            shown = b""
            while b"= ?" not in shown:
                shown += screen.read(4096)
            return shown

    def test_color(self):
        self.assertIn(b"\033[1mexit_group\033[m(", self.on_terminal())
        self.assertNotIn(b"\033", self.on_terminal(NO_COLOR="1"))
        self.assertNotIn(b"\033", self.on_terminal("--color", "never"))
        self.assertIn("\033[31m-1 EBADF", self.first_lseek("--color", "always"))

    def test_hostile_bytes_stay_text(self):
        for name in ("perf", "strace", "json"):
            text = "\n".join(self.trace("--format", name, SAMPLE, "hostile"))
            self.assertIsNone(re.search(r"[^\n -~]", text), name)
        self.assertRegex(self.trace("-e", "write", SAMPLE, "hostile")[0],
                         re.escape(r': \33[2J\n\342\200\256"\>\377/') + r"\d+ write\(fd: 3</.*" +
                         re.escape(r'/\33[2J\n\342\200\256"\\\076\377>, '
                                   r'buf: "\33[2J\n\342\200\256\"\\>\377", count: 12) = 12'))


class Json(support.Case):
    def objects(self, *words, **options):
        objects = [json.loads(line) for line in self.trace("--format", "json", *words, **options)]
        for each in objects:
            SCHEMA.validate(each)
        self.assertEqual([each["type"] for each in objects].count("header"), 1)
        return objects

    def test_calls_signals_and_exits(self):
        (self.dir / "data").write_text("x" * 40)
        before = datetime.datetime.now(datetime.timezone.utc)
        header, *objects = self.objects(SAMPLE, status=3)
        self.assertEqual([header[key] for key in ("host", "kernel", "arch")],
                         [os.uname().nodename, os.uname().release, os.uname().machine])
        origin = datetime.datetime.fromisoformat(header["wall_clock"][:26] + "+00:00")
        self.assertTrue(before <= origin <= datetime.datetime.now(datetime.timezone.utc))
        self.assertEqual((objects[0]["name"], objects[0]["ts"], objects[0]["uid"]),
                         ("execve", 0, os.getuid()))
        last = {each.get("name"): each for each in objects}
        self.assertEqual(last["read"]["args"],
                         {"fd": {"fd": 3, "name": str(self.dir / "data")},
                          "buf": {"value": "x" * 32, "truncated": True}, "count": 128})
        self.assertEqual((last["openat"]["args"]["flags"], last["openat"]["ret"],
                          last["openat"]["errno"]), (["O_RDONLY"], -1, "ENOENT"))
        self.assertRegex(last["mmap"]["ret"], "^0x")
        self.assertEqual(last["SIGUSR1"]["args"]["si_pid"], objects[0]["pid"])
        self.assertEqual({"ret", "dur"} & last["exit_group"].keys(), set())
        self.assertEqual((objects[-1]["type"], objects[-1]["status"]), ("exit", 3))

    def test_death(self):
        self.assertEqual(self.objects(SAMPLE, "die", status=143)[-1]["signal"], "SIGTERM")

    def test_hostile_bytes_come_back(self):
        _, write = self.objects("-e", "write", SAMPLE, "hostile")
        self.assertEqual(bytes.fromhex(write["comm_hex"]), HOSTILE)
        self.assertEqual(write["comm"], HOSTILE.decode(errors="replace"))
        self.assertEqual(bytes.fromhex(write["args"]["buf"]["hex"]), HOSTILE)
        self.assertEqual(bytes.fromhex(write["args"]["fd"]["name"]["hex"]),
                         bytes(self.dir) + b"/" + HOSTILE)

    def test_stacks_and_summaries(self):
        objects = self.objects("-S", "--histogram", "--max-stack", "8", "--source-lines", "-e",
                               "writev", SAMPLE, status=3)
        self.assertIn("main", [frame.get("symbol") for frame in objects[1]["stack"]])
        self.assertEqual((objects[-1]["type"], objects[-1]["calls"]), ("summary", 1))

    @support.needs_root
    def test_events(self):
        objects = self.objects("-F", "min", "-e", "sched:sched_process_exec", "--no-syscalls",
                               "--libtraceevent_print", "/bin/true", under=["unshare", "--mount"])
        last = {each.get("name"): each for each in objects}
        self.assertEqual(last["sched:sched_process_exec"]["args"]["filename"], "/bin/true")
        self.assertIn("filename=/bin/true", last["sched:sched_process_exec"]["text"])
        self.assertIn("address", last["minfault"]["args"])

    def test_schema_refuses_what_is_wrong(self):
        call = {"type": "syscall", "ts": 0, "pid": 1, "tid": 1, "comm": "a", "name": "sync",
                "abi": "i386", "args": {}}
        SCHEMA.validate(call)
        for wrong in ({"dur": 1}, {"spare": 1}, {"ret": 2 ** 53 + 1, "dur": 1},
                      {"args": {"a": None}}):
            self.assertFalse(SCHEMA.is_valid(call | wrong), wrong)

    def test_examples_in_the_manual(self):
        lines = re.findall(r'(?m)^\{"type".*', (support.ROOT / "docs/json.md").read_text())
        self.assertTrue(lines)
        for line in lines:
            SCHEMA.validate(json.loads(line))
