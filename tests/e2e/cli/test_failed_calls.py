"""When one of weft's own syscalls fails, it copes or says why, and the command is not harmed."""

import concurrent.futures
import os
import re

from support import OWN_NAMESPACE, TRACE, WEFT, Case, needs_root, program
from support.injection import failing, faults_in, needs_strace, watching
from support.perf_data import SWITCH, Maker
from support.probes import installed

# On the last CPU, which a wrong count of CPUs would miss.
COMMAND = ["taskset", "--cpu-list", max(os.sched_getaffinity(0)),
           "sh", "-c", "trap : USR1; kill -USR1 $$; echo whole; exit 7"]
WRITE = r"write\(.*count: 6\)"
CALLS = [WRITE, "--- SIGUSR1", "exited with 7"]
EXIT_EVENT = "sched:sched_process_exit"


class Sweep(Case):
    """Fails each kind of call that a run makes, one at a time."""

    def run_in(self, name, before, words):
        folder = self.dir / name
        folder.mkdir()
        done = self.command(*before, WEFT, *words, cwd=folder, status=None)
        done.folder = folder
        return done

    def sweep(self, words, check, beyond=()):
        """Leaves out the calls that the runs in `beyond` make too."""
        log, known = self.dir / "calls", set()
        for index, other in enumerate(beyond):
            self.run_in(f"known.{index}", watching(log), other)
            known |= set(faults_in(log))
        self.healthy = self.run_in("healthy", watching(log), words)
        check(self.healthy, None)
        faults = [fault for kind, fault in faults_in(log).items() if kind not in known]
        # Several at once, since a run mostly waits for the kernel's grace periods.
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            outcomes = list(pool.map(
                lambda fault: self.run_in(f"{fault.name}.{fault.number}", fault.words, words),
                faults))
        for fault, done in zip(faults, outcomes):
            with self.subTest(fault.line[:150]):
                check(done, fault)
        self.assertTrue(any(map(self.has_complained, outcomes)), "no fault had any effect")

    def has_complained(self, done):
        return done.stderr != self.healthy.stderr

    def assert_explained(self, done, fault):
        self.assertIsNotNone(fault, done.stderr)
        # libbpf replaces some errors with its own.
        self.assertRegex(done.stderr, f"(?m)^weft: .*({fault.reason}|BPF.*-vv shows its reason)")
        self.assertNotIn("as root", done.stderr)


@needs_root
@needs_strace
class Tracing(Sweep):
    def trace_despite_faults(self, words, expected, beyond=(), failure=125, read=None):
        """A run fails with the reason, or warns, or else has each of the expected patterns."""
        def check(done, fault):
            files = list(done.folder.iterdir())
            self.assertTrue(all(re.fullmatch(r"out(\.\d+)?", file.name) for file in files), files)
            if done.returncode == failure:
                self.assert_explained(done, fault)
                self.assertIn(done.stdout, ("", "whole\n"))
                return
            self.assertEqual((done.returncode, done.stdout), (7, "whole\n"), done.stderr)
            if not self.has_complained(done):
                text = read(files[0]) if read else files[0].read_text()
                for pattern in expected:
                    self.assertRegex(text, pattern)

        whole = ["-o", "out", *COMMAND]
        self.sweep([*words, *whole], check, [[*other, *whole] for other in beyond])

    def test_bpf(self):
        self.trace_despite_faults(["trace", "--backend", "bpf"], CALLS)

    def test_perf(self):
        self.trace_despite_faults(["trace", "--backend", "perf"], CALLS, [["trace"], ["stat"]])

    def test_ptrace_with_a_file_for_each_task(self):
        self.trace_despite_faults(["strace", "--backend", "ptrace", "-ff"],
                                  [r'"whole\\n", 6', "--- SIGUSR1", "exited with 7"], failure=1)

    def test_tracepoint_with_a_callchain(self):
        self.trace_despite_faults(["trace", "-e", f"{EXIT_EVENT}/max-stack=3/"],
                                  [EXIT_EVENT, r"\n +do_exit\n"], [["trace", "--backend", "perf"]])

    def test_record(self):
        self.trace_despite_faults(
            ["trace", "record", "-q"], CALLS, [["trace"], ["trace", "--backend", "perf"]],
            read=lambda path: self.command(TRACE, "-i", path, "-o", "-").stdout)

    def test_stat(self):
        self.trace_despite_faults(["stat", "-e", "page-faults"], [r"[1-9]\d* +page-faults"])

    def test_probe_for_one_run(self):
        app = self.dir / "app"
        app.write_bytes(program("probed").read_bytes())
        app.chmod(0o755)
        whole = self.command(app).stdout

        def check(done, fault):
            if done.returncode:
                self.assertEqual((done.returncode, done.stdout), (125, ""))
                self.assert_explained(done, fault)
            else:
                self.assertEqual(done.stdout, whole)
                self.assertIn("uprobe:addressed(", (done.folder / "out").read_text())

        words = ["trace", "-o", "out", "-e", f"uprobe:{app}:addressed", app]
        self.sweep(words, check, [["trace", "-o", "out", "-e", EXIT_EVENT, app]])
        self.run_in("last", [], words)  # It removes what a run could not.
        self.assertEqual(installed(str(app)), [])


@needs_strace
class Reading(Sweep):
    def read_despite_faults(self, *words, failure=1):
        def check(done, fault):
            if done.returncode == failure:
                self.assert_explained(done, fault)
            else:
                self.assertEqual((done.returncode, done.stdout, done.stderr),
                                 (0, self.healthy.stdout, ""))

        self.sweep(words, check)

    def test_a_file_of_perfs(self):
        maker = Maker(SWITCH)
        events = [maker.sample(SWITCH, time, b"a", 7, 120, 0, b"b", 8, 120) for time in range(1, 9)]
        (self.dir / "perf.data").write_bytes(maker.file(events))
        self.read_despite_faults("script", "-i", self.dir / "perf.data")

    def test_a_recording(self):
        self.command(TRACE, "record", "--backend", "ptrace", "true")
        self.read_despite_faults("trace", "-i", self.dir / "perf.data", "-o", "-", failure=125)

    def test_a_program_and_its_source(self):
        self.read_despite_faults("probe", "-x", program("probed"), "--line", "addressed")


@needs_root
@needs_strace
class MissingFeatures(Case):
    """Here a call always fails, as on another kernel or in a sandbox."""

    def test_the_next_backend_takes_over(self):
        for calls, error, backend in [("bpf", "ENOSYS", "perf"), ("bpf", "EPERM", "perf"),
                                      ("bpf,perf_event_open", "ENOSYS", "ptrace"),
                                      ("bpf,perf_event_open", "EPERM", "ptrace")]:
            with self.subTest(f"{calls} {error}"):
                lines = self.trace("-e", "write", *COMMAND, under=failing(calls, error), status=7)
                self.assertRegex(self.done.stderr, f"weft: using the {backend} backend.*: .*BPF")
                self.assertRegex(lines[0], WRITE)

    def test_what_weft_can_do_without(self):
        for calls, error in [("clone3", "EAGAIN"), ("eventfd2", "EMFILE"), ("epoll_ctl", "ENOSPC"),
                             ("setpriority,sched_setscheduler", "EPERM")]:
            with self.subTest(calls):
                lines = self.trace("-e", "write", *COMMAND, under=failing(calls, error), status=7)
                self.assertRegex(lines[0], WRITE)

    def test_refusals_name_the_cause(self):
        for calls, error, words, message in [
            ("bpf", "EPERM", "trace --backend bpf", "a container, a user namespace or .*lockdown"),
            ("bpf", "EINVAL", "trace --backend bpf", "this kernel cannot .*-vv shows its reason"),
            ("bpf,perf_event_open", "EPERM", "trace -a", "whole system: .*name a command or -p"),
            ("perf_event_open", "EACCES", "stat", "a container's limits or lockdown forbids it"),
            ("perf_event_open", "ENOSYS", "record", "this kernel has no perf events"),
            ("perf_event_open", "EBUSY", "record", "another tracer is using it"),
            ("clone3", "EAGAIN", "trace --backend ptrace", "cannot start a thread: .*ulimit -u"),
        ]:
            with self.subTest(f"{calls} {error} {words}"):
                done = self.command(*OWN_NAMESPACE, *failing(calls, error), WEFT, *words.split(),
                                    "touch", "ran", status=125)
                self.assertRegex(done.stderr, f"^weft: .*{message}.*\n$")
                self.assertFalse((self.dir / "ran").exists())

    def test_events_that_cannot_be_enabled(self):
        done = self.command(*failing("ioctl", "EACCES"), WEFT, "stat", "--no-inherit", "-e", "page-faults",
                            "-p", os.getpid(), "true")
        self.assertIn("cannot enable page-faults: Permission denied", done.stderr)

    def test_a_reader_that_cannot_start(self):
        for calls, error, message in [("pipe2", "EMFILE", "cannot make a pipe: .*ulimit -n"),
                                      ("clone3", "EAGAIN", "cannot start /bin/sh for 'cat'")]:
            done = self.command(*failing(calls, error), WEFT, "strace", "-o", "|cat", "touch", "ran",
                                status=1)
            self.assertRegex(done.stderr, message)
            self.assertEqual(os.listdir(self.dir), [])


@needs_root
class MissingMounts(Case):
    def without(self, folder, *words, **options):
        script = f'mount -t tmpfs nothing {folder} && exec "$@"'
        return self.command("unshare", "--mount", "sh", "-c", script, "sh", *words, **options)

    def test_proc(self):
        done = self.without("/proc", TRACE, "-e", "write", *COMMAND, status=7)
        self.assertRegex(done.stderr, r"^weft: /proc/self is missing.*'mount -t proc proc /proc'\n")
        self.assertRegex(done.stderr, WRITE)

    def test_proc_of_another_namespace(self):
        lines = self.trace("--backend", "ptrace", "-e", "write", *COMMAND, status=7,
                           under=["unshare", "--pid", "--fork"])
        self.assertIn("/proc is not mounted for this PID namespace", self.done.stderr)
        self.assertIn('write(fd: 1, buf: "whole\\n", count: 6)', lines[0])

    def test_sys(self):
        done = self.without("/sys", TRACE, "--backend", "bpf", *COMMAND, status=125)
        self.assertRegex(done.stderr, "has no BTF at .*; mount /sys")
