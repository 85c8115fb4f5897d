"""CPython's frames, against its own account of the stack."""

import ast
import json
import pathlib
import re
import subprocess

import support
from support.recipes import recipe_for

PYTHON = pathlib.Path("/usr/bin/python3")
PATHS = support.ROOT / "tests/e2e/programs/python_paths.py"
LOOP = "_PyEval_EvalFrameDefault"


def conda_python(version):
    return support.CACHE / f"python{version}/bin/python3"


def interpreted(stack):
    return [(frame["symbol"], frame["file"], frame["line"])
            for frame in stack if frame.get("dso") == "[python]"]


def accounts(text):
    """JSON has U+FFFD for the byte that a surrogate stands for."""
    return [ast.literal_eval(line.replace(r"\udcff", r"\ufffd")) for line in text.splitlines()]


class PythonCase(support.Case):
    def calls(self, *words, **options):
        return [line for line in self.trace_json("-e", "getppid", "--max-stack", "200", *words,
                                                 **options) if line["type"] == "syscall"]

    def assert_as_accounted(self, lines):
        self.assertTrue(lines)
        self.assertEqual([interpreted(line["stack"]) for line in lines], accounts(self.done.stdout))
        self.assertEqual(self.done.stderr, "")

    def check_paths(self, python, *options, **more):
        lines = self.calls(*options, python, "-S", PATHS, "plain", "concurrent", **more)
        self.assert_as_accounted(lines)
        self.assertEqual([line for line in lines if "stack_truncated" in line], [])
        return lines

    def start_blocked(self, *under, python=PYTHON):
        process = self.start(*under, python, "-S", PATHS, "blocked", stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE)
        (account,) = accounts(process.stdout.readline())
        pid = process.pid
        if under:
            pid = int(pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text())
        support.wait_until(lambda: "pipe" in pathlib.Path(f"/proc/{pid}/wchan").read_text(),
                           "the read")
        return process, pid, account

    def stuck(self, pid):
        done = self.weft("stuck", "--format", "json", "--max-stack", "64", pid, status=None)
        self.assertEqual(done.stderr, "")
        (thread,) = [line for line in map(json.loads, done.stdout.splitlines())
                     if line["type"] == "thread" and line["tid"] == pid]
        return interpreted(thread["stack"])


@support.needs_root
class DebiansBuild(PythonCase):
    def test_every_path_on_each_backend_that_can(self):
        for backend in "bpf", "ptrace":
            with self.subTest(backend):
                lines = self.check_paths(PYTHON, "--backend", backend)
                # sorted() is C between two runs of the loop.
                stack = next(line["stack"] for line in lines if "Shape.area" in str(line))
                self.assertEqual([frame["symbol"] for frame in stack
                                  if frame.get("symbol") == LOOP or frame["dso"] == "[python]"],
                                 ["mark", LOOP, "Shape.area", LOOP, "plain", "<module>", LOOP])

    def test_the_recipe(self):
        (self.dir / "app.py").write_text("import os\ndef load():\n    os.path.exists('/etc/app.conf')\nload()")
        lines = self.trace(*recipe_for("python3"), env={"PATH": str(PYTHON.parent)})
        self.assertIn(f"load ([python]) {self.dir}/app.py:3", [line.strip() for line in lines])

    def test_a_leak_names_its_line_live_and_in_a_recording(self):
        leak = [PYTHON, "-S", "-c", "import posix\ndef load(): posix.open('/etc/passwd', 0)\nload()"]
        for backend in "bpf", "ptrace":
            self.weft("trace", "record", "--backend", backend, "--max-stack", "32", *leak)
            for source in ["--backend", backend, *leak], ["-i", "perf.data"]:
                with self.subTest(backend=backend, source=source[0]):
                    (row,) = self.trace_json("--leaks", *source)
                    self.assertEqual((row["files"], interpreted(row["stack"])),
                                     (["/etc/passwd"], [("load", "<string>", 2), ("<module>", "<string>", 3)]))
            self.assertIn("load ([python]) <string>:2", "\n".join(self.trace("--leaks", "-i", "perf.data")))
        self.trace("--leaks", "--backend", "perf", *leak, status=125)
        self.assertIn("--leaks works only with --backend bpf or ptrace", self.done.stderr)
        done = self.weft("trace", "record", "--backend", "perf", "--max-stack", "32", *leak)
        self.assertIn("lack their Python frames", done.stderr)

    def test_a_limit_counts_them_and_keeps_their_place(self):
        def symbols(depth):
            return [[frame.get("symbol") for frame in line["stack"]]
                    for line in self.calls("--max-stack", depth, PYTHON, "-S", PATHS, "plain")]

        self.assertEqual(symbols(9), [stack[:9] for stack in symbols(200)])

    def test_they_go_on_where_native_frames_are_cut(self):
        for method in "fp", "dwarf,256":
            self.assert_as_accounted(
                self.calls("--call-graph", method, PYTHON, "-S", PATHS, "plain"))

    def test_the_first_line_of_a_short_process_in_a_container(self):
        code = "import posix; posix.getppid()"
        # Its copy of the interpreter goes with the container.
        script = (f"mount -t tmpfs none /mnt && cp {PYTHON.resolve()} /mnt/python3 && "
                  f"/mnt/python3 -I -S -c '{code}; posix.read(0, 1)'")
        tracer = self.start(support.TRACE, "-o", "out", "-e", "getppid", "--max-stack", "9", "sh",
                            "-c", f"{PYTHON} -I -S -c '{code}'; unshare -mpf sh -c \"{script}\"",
                            stdin=subprocess.PIPE)
        out = self.dir / "out"
        support.wait_until(lambda: out.exists() and
                           out.read_text().count("<module> ([python]) <string>:1") == 2, "both")
        tracer.communicate()

    def test_attaching_to_a_blocked_call_in_another_pid_namespace(self):
        for backend in "bpf", "ptrace":
            process, pid, blocked = self.start_blocked(*support.OWN_NAMESPACE)
            self.assertEqual(self.stuck(pid), blocked)
            out = self.dir / backend
            tracer = self.start(support.TRACE, "-o", out, "--backend", backend, "-e",
                                "read,getppid", "--max-stack", "64", "-p", pid)
            support.wait_until(lambda: out.exists() and "<module>" in out.read_text(), "the read")
            (later,) = accounts(process.communicate()[0])
            tracer.communicate()
            # The read has its stack under the line of its start, and under that of its end.
            self.assertEqual([(name, file, int(line)) for name, file, line in
                              re.findall(r"(\S+) \(\[python]\) (.*):(\d+)", out.read_text())],
                             blocked + blocked + later)

    def test_stuck_shows_a_busy_thread(self):
        process = self.start(PYTHON, "-S", PATHS, "busy", stdout=subprocess.PIPE)
        (account,) = accounts(process.stdout.readline())
        stat = pathlib.Path(f"/proc/{process.pid}/stat")
        before = int(stat.read_text().split()[13])
        support.wait_until(lambda: int(stat.read_text().split()[13]) > before + 1, "the loop")
        self.assertEqual(self.stuck(process.pid), account)

    def test_a_fatal_signal_and_a_gap(self):
        lines = self.trace_json("--failure", "-q", "--gaps", "10ms", "--max-stack", "64", PYTHON,
                                "-S", PATHS, "pause", "crash", status=134)
        pause, crash = accounts(self.done.stdout)
        found = [(line["type"], interpreted(line.get("stack", []))) for line in lines]
        self.assertIn(("gap", pause), found)
        self.assertIn(("signal", crash), found)

    def test_a_recording_and_a_flame_graph(self):
        words = [PYTHON, "-S", PATHS, "plain"]
        self.done = self.weft("trace", "record", "-o", "data", "-e", "getppid", "--max-stack", "200",
                              *words)
        expected = accounts(self.done.stdout)
        self.assertEqual([interpreted(line["stack"]) for line in self.trace_json("-i", "data")
                          if line["type"] == "syscall"], expected)
        self.trace("-i", "data", "--flamegraph", "flame.svg")
        self.assertIn("Shape.area (python_paths.py)", (self.dir / "flame.svg").read_text())

    def test_a_deep_stack_keeps_its_root_in_a_flame_graph(self):
        code = "import posix\ndef down(n): down(n - 1) if n else posix.getppid()\ndown(300)"
        self.trace("--flamegraph", "f.folded", "-e", "getppid", PYTHON, "-S", "-c", code)
        self.assertRegex((self.dir / "f.folded").read_text(),
                         r"^python3;_start;.*;<module> \(<string>\)(;down \(<string>\)){301};")

    def test_the_perf_backend_says_once_that_it_cannot(self):
        lines = self.calls("--backend", "perf", PYTHON, "-S", PATHS, "plain")
        self.assertEqual({len(interpreted(line["stack"])) for line in lines}, {0})
        self.assertEqual(self.done.stderr.count("lack their Python frames"), 1)

    def test_an_unknown_version_gives_native_frames_and_one_notice(self):
        """The layout is one that weft knows, but it cannot know that."""
        image = PYTHON.read_bytes()
        version = int(self.command(PYTHON, "-c", "import sys; print(sys.hexversion)").stdout)
        known = version.to_bytes(8, "little")
        self.assertEqual(image.count(known), 1)
        copy = self.dir / "python3"
        copy.write_bytes(image.replace(known, (0x036300f0).to_bytes(8, "little")))
        copy.chmod(0o755)
        for backend in "bpf", "ptrace":
            lines = self.calls("--backend", backend, copy, "-S", PATHS, "plain")
            self.assertEqual({len(interpreted(line["stack"])) for line in lines}, {0})
            self.assertIn(LOOP, str(lines[0]))
            self.assertRegex(self.done.stderr, r"\Aweft: this build of Python 3.99 has only .*\n\Z")


@support.thorough
@support.needs_root
class OtherVersions(PythonCase):
    pythons = [conda_python(version) for version in ("3.12", "3.13", "3.14", "3.15")]

    def test_every_path(self):
        for python in self.pythons:
            for backend in "bpf", "ptrace":
                with self.subTest(python=python, backend=backend):
                    self.check_paths(python, "--backend", backend)

    def test_stuck(self):
        for python in self.pythons:
            _, pid, blocked = self.start_blocked(python=python)
            self.assertEqual(self.stuck(pid), blocked)

    def test_the_stack_goes_on_through_perf_trampolines(self):
        for python in self.pythons:
            lines = self.calls(python, "-S", "-X", "perf", PATHS, "concurrent")
            for pid in {line["pid"] for line in lines}:
                self.addCleanup(pathlib.Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)
            self.assert_as_accounted(lines)
            self.assertNotIn("stack_truncated", lines[0])
            self.assertIn("py::mark", str(lines[0]))

    def test_builds_that_are_not_read(self):
        for version, notice in ("3.10", "a Python before 3.11"), ("3.14t", "build of Python 3.14"):
            (line,) = self.calls(conda_python(version), "-S", "-c", "import os; os.getppid()")
            self.assertEqual(interpreted(line["stack"]), [])
            self.assertRegex(self.done.stderr, rf"\Aweft: .*{notice} has only native .*\n\Z")
