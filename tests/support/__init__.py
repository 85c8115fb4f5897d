"""What every end-to-end and guest test needs: paths, a scratch folder and ways to run weft."""

import json
import os
import pathlib
import shutil
import subprocess
import tempfile
import time
import unittest

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("WEFT_BUILD", "build")).resolve()
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser() / "weft"
WEFT = BUILD / "weft"
TRACE = BUILD / "trace"
IS_STATIC = BUILD.name == "static"
NEWEST_STRACE = CACHE / "strace/bin/strace"
# Other projects' perf.data files, or None. CONTRIBUTING.md lists them.
RECORDINGS = ROOT / os.environ["WEFT_RECORDINGS"] if os.environ.get("WEFT_RECORDINGS") else None

# Outside a guest, -a may only see a PID namespace of the test's own.
OWN_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
IN_GUEST = os.path.isdir("/run/guest")
ON_ARM64 = os.uname().machine == "aarch64"
PATIENCE = 180 if IN_GUEST else 60

needs_root = unittest.skipUnless(os.geteuid() == 0, "needs root")
needs_shared_libraries = unittest.skipIf(IS_STATIC, "a static weft loads no library")
needs_newest_strace = unittest.skipUnless(NEWEST_STRACE.exists(), "needs the newest strace")
THOROUGH = bool(os.environ.get("WEFT_THOROUGH"))


def thorough(test):
    """Marks a test or a class that is too slow for `make test`; `make test-thorough` runs it."""
    return test if THOROUGH else None


def program(name, bits=64):
    """The build of tests/e2e/programs/NAME.c."""
    return (BUILD / "tests").resolve() / ("programs32" if bits == 32 else "programs") / name


def among_cpus(folder, online, possible):
    """The words before a command that is to find these lists of CPUs in sysfs."""
    (folder / "online").write_text(f"{online}\n")
    (folder / "possible").write_text(f"{possible}\n")
    script = 'for f in online possible; do mount -B "$0/$f" /sys/devices/system/cpu/$f || exit; done'
    return ["unshare", "--mount", "sh", "-c", script + '; exec "$@"', folder]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return result


class Case(unittest.TestCase):
    """Commands run in self.dir, a fresh folder."""

    maxDiff = None

    def setUp(self):
        self.dir = pathlib.Path(tempfile.mkdtemp(dir="/dev/shm" if IN_GUEST else None))
        self.addCleanup(shutil.rmtree, self.dir, ignore_errors=True)

    def command(self, *words, status=0, **options):
        """Runs to the end, and checks the exit status unless that is None."""
        options = {"cwd": self.dir, "timeout": PATIENCE, "errors": "replace", **options}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("stdout", subprocess.PIPE)
        options.setdefault("stderr", subprocess.PIPE)
        done = subprocess.run([str(word) for word in words], **options)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{words}\n{(done.stderr or '')[-2000:]}")
        return done

    def start(self, *words, **options):
        """Starts a process that is killed, if need be, when the test ends."""
        options = {"cwd": self.dir, "stdin": subprocess.DEVNULL, "errors": "replace", **options}
        process = subprocess.Popen([str(word) for word in words], **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def weft(self, *words, **options):
        return self.command(WEFT, *words, **options)

    def trace(self, *words, under=(), **options):
        """The lines of a trace. self.done has the rest of the outcome."""
        output = self.dir / "trace.out"
        output.unlink(missing_ok=True)
        self.done = self.command(*under, TRACE, "-o", output, *words, **options)
        if self.done.returncode and not output.exists():
            return []
        return output.read_text().split("\n")[:-1]

    def trace_json(self, *words, **options):
        """The objects after the header."""
        return [json.loads(line) for line in self.trace("--format", "json", *words, **options)[1:]]
