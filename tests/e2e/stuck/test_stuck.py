"""weft stuck on programs that are stuck in known ways. gdb is the oracle for stacks and owners."""

import glob
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import unittest

import jsonschema

import support
from support import OWN_NAMESPACE, WEFT, needs_root, program, users, wait_until

SCHEMA = jsonschema.Draft202012Validator(
    json.loads((support.ROOT / "docs/json.schema.json").read_text()))
DEADLOCK = 3
POSTGRES = sorted(glob.glob("/usr/lib/postgresql/*/bin"))


def read(path):
    return pathlib.Path(path).read_text()


def family(pid):
    """The tids of a process and its descendants."""
    tids = [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    return tids + [tid for parent in tids for child in read(f"/proc/{pid}/task/{parent}/children").split()
                   for tid in family(child)]


def stamps(pid):
    """Each thread's state, and how often it has slept."""
    return [re.findall(r"^(?:State|voluntary_ctxt_switches):\s(\w+)", read(f"/proc/{tid}/status"), re.M)
            for tid in family(pid)]


def settle(pid, threads, running=0):
    """Waits until there are that many threads, and none wakes any more."""
    def is_settled():
        before = stamps(pid)
        return (len(before) == threads and sum(state == "R" for state, _ in before) == running
                and all(stamps(pid) == before for _ in range(2))
                and sum(state == "D" for state, _ in before) <= ("vforked" in read(f"/proc/{pid}/cmdline")))
    wait_until(is_settled, "the program to get stuck")
    if running:  # Only the loop takes clock ticks of user time.
        wait_until(lambda: int(read(f"/proc/{pid}/stat").split()[13]) > 3, "the program to spin")


def names(thread):
    return [frame.get("symbol") for frame in thread["stack"]]


def peers(wait):
    return [peer.get("tid", peer["pid"]) for peer in wait.get("peers", [])]


class Report:
    def __init__(self, output):
        lines = [json.loads(line) for line in output.splitlines()]
        for line in lines:
            SCHEMA.validate(line)
        self.threads = {line["tid"]: line for line in lines if line["type"] == "thread"}
        self.named = {thread["comm"]: thread for thread in self.threads.values()}
        self.remarks = "\n".join(line["text"] for line in lines if line["type"] == "remark")
        self.deadlocks = [{thread["tid"] for thread in line["threads"]}
                          for line in lines if line["type"] == "deadlock"]

    def wait(self, tid):
        (wait,) = self.threads[tid]["waits"]
        return wait


class StuckCase(support.Case):
    user = {}

    def scene(self, words, threads, running=0, bits=64, under=(), **options):
        folder = self.dir / str(len(os.listdir(self.dir)))
        folder.mkdir()
        self.dir.chmod(0o755)
        users.hand_over(folder)
        process = self.start(*under, users.public_copy(program("stuck_anyabi", bits)), *words.split(" ", 1),
                             cwd=folder, **self.user, **options)
        settle(process.pid, threads, running)
        return process

    def reports(self, pids, *words, under=()):
        """One for each, made side by side."""
        runs = [self.start(*under, users.public_copy(WEFT), "stuck", "--format", "json", pid, *words,
                           stdout=subprocess.PIPE, stderr=subprocess.PIPE, **self.user) for pid in pids]
        for run in runs:
            output, errors = run.communicate(timeout=support.PATIENCE)
            report = Report(output)
            self.assertEqual((run.returncode, errors), (DEADLOCK if report.deadlocks else 0, ""))
            yield report

    def report(self, pid, *words, **options):
        return next(self.reports([pid], *words, **options))

    def each(self, scenes, **options):
        """Takes each scene's number of threads, and gives its words, its pid and its report."""
        pids = [self.scene(words, threads, **options).pid for words, threads in scenes.items()]
        return zip(scenes, pids, self.reports(pids))


class AsInvoker(StuckCase):
    def test_mutexes_in_opposite_orders(self):
        types = "normal", "recursive", "error-checking", "robust"
        for words, pid, report in self.each({f"abba {each}": 3 for each in types}):
            with self.subTest(words):
                forward, backward = (report.named[name]["tid"] for name in ("forward", "backward"))
                self.assertEqual(report.deadlocks, [{forward, backward}])
                for tid, symbol, owner in (forward, "table+0x4000", backward), (backward, "first_lock", forward):
                    wait = report.wait(tid)
                    self.assertEqual((wait["kind"], wait["lock_type"], wait["symbol"], peers(wait)),
                                     ("mutex", words.split()[1], symbol, [owner]))
                self.assertEqual((report.wait(pid)["kind"], peers(report.wait(pid))), ("thread", [forward]))
                self.assertGreaterEqual(report.threads[pid]["dur"], 5e8)
                self.assertRegex(report.threads[pid]["kernel_stack"][0], "futex")

    def test_cycles_through_other_locks(self):
        scenes = {"join inheriting": 2, "rwlocks": 2, "shared robust": 2, "shared": 2, "vforked POSIX": 2}
        kinds = ["thread mutex", "rwlock rwlock", "child mutex", "child mutex", "child file_lock"]
        for (words, pid, report), expected in zip(self.each(scenes), kinds):
            with self.subTest(words):
                tids = family(pid)
                self.assertEqual(report.deadlocks, [set(tids)])
                self.assertEqual(" ".join(report.wait(tid)["kind"] for tid in tids), expected)
                self.assertEqual([peers(report.wait(tid)) for tid in tids], [[tids[1]], [tids[0]]])

    def test_a_cycle_through_a_file_lock_and_a_channel(self):
        scenes = {"cycle BSD pipe": 2, "cycle POSIX pipe poll": 3, "cycle OFD unix epoll": 3,
                  "cycle BSD tcp select": 2, "cycle BSD tcp": 2}
        for words, pid, report in self.each(scenes):
            with self.subTest(words):
                locker = report.named["locker"]["pid"]
                self.assertEqual(report.deadlocks, [{pid, locker}])
                self.assertEqual(set(report.threads), {pid, locker})
                self.assertEqual(report.wait(pid)["kind"], "pipe" if "pipe" in words else "socket")
                self.assertEqual(peers(report.wait(pid)), [locker])
                lock = report.wait(locker)
                self.assertEqual((lock["lock_type"], os.path.basename(lock["name"]), peers(lock)),
                                 (words.split()[1], "locked", [pid]))
                self.assertIn("main", names(report.threads[pid]))

    def test_a_cycle_with_a_way_out_is_no_deadlock(self):
        scenes = {"abba timed": 3, "cycle poll timed": 2, "cycle epoll timed": 2, "cycle unix timed": 2,
                  "cycle helped": 3, "cycle alarm": 2}
        for words, pid, report in self.each(scenes):
            with self.subTest(words):
                self.assertEqual(report.deadlocks, [])
                waiting = [thread for thread in report.threads.values() if "waits" in thread]
                self.assertTrue(all(peers(thread["waits"][0]) for thread in waiting))
                self.assertEqual(any("has_timeout" in thread for thread in waiting), "timed" in words)

    def test_no_owner_is_guessed(self):
        expected = [[("condition", "condition"), ("futex", "lookalike")], [("mutex", "first_lock")],
                    [("rwlock", "second_rwlock"), ("rwlock", "first_rwlock")]]
        for (words, pid, report), waits in zip(self.each({"ownerless": 2, "orphan": 1, "rwlocks readers": 2}), expected):
            with self.subTest(words):
                found = [report.wait(tid) for tid in family(pid)]
                self.assertEqual([(wait["kind"], wait["symbol"].split("+")[0]) for wait in found], waits)
                self.assertEqual((peers(found[-1]), report.deadlocks), ([], []))

    def test_a_spinner_is_sampled(self):
        pid = self.scene("spinner", 2, running=1).pid
        report = self.report(pid)
        self.assertEqual((report.threads[pid]["state"], report.threads[pid]["sampled"]), ("running", True))
        self.assertRegex(" ".join(map(str, names(report.threads[pid]))), r"\bspin spinner main ")
        self.assertEqual((peers(report.wait(family(pid)[1])), report.deadlocks), ([pid], []))

    def test_python_locks_have_no_owner(self):
        process = self.start("/usr/bin/python3", "-Sc", """if True:
            import threading
            a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
            def take(one, other):
                with one:
                    both.wait()
                    print(flush=True)
                    other.acquire()
            threading.Thread(target=take, args=(a, b)).start()
            take(b, a)""", stdout=subprocess.PIPE, **self.user)
        process.stdout.read(2)
        wait_until(lambda: all(read(f"/proc/{tid}/syscall").split()[4:5] == ["0x0"]
                               for tid in family(process.pid)), "waits without a timeout")
        report = self.report(process.pid)
        for tid, thread in report.threads.items():
            self.assertIn("_PyEval_EvalFrameDefault", names(thread))
            self.assertIn(report.wait(tid)["kind"], ("semaphore", "futex"))
            self.assertEqual(peers(report.wait(tid)), [])
        self.assertIn(f"no thread of process {process.pid} can go on", report.remarks)

    @unittest.skipIf(support.ON_ARM64, "reads x86_64 prologues")
    def test_frame_pointers_cost_a_stop_only_if_the_frame_grows(self):
        for kind in "fixed", "growing":
            pid = self.scene(f"framed {kind}", 1).pid
            before = stamps(pid)
            thread = self.report(pid).threads[pid]
            self.assertEqual(names(thread)[:4], ["syscall", f"{kind}_frame", "framed", "main"])
            self.assertNotIn("stack_truncated", thread)
            settle(pid, 1)
            self.assertEqual(stamps(pid) == before, kind == "fixed")


@needs_root
class AsOrdinaryUser(AsInvoker):
    user = users.AS_ORDINARY_USER

    def test_what_cannot_be_seen_is_said(self):
        self.assertIn("takes CAP_SYS_ADMIN", self.report(self.scene("orphan", 1).pid).remarks)
        done = self.command(users.public_copy(WEFT), "stuck", self.start("sleep", 100).pid, status=1, **self.user)
        self.assertIn("belongs to another user", done.stderr)

    @unittest.skipUnless(POSTGRES, "needs PostgreSQL")
    def test_postgres_waits_for_its_latch(self):
        """Its locks are its own, so the report leads to the code that waits, and names no holder."""
        users.hand_over(self.dir)
        self.command(f"{POSTGRES[-1]}/initdb", "--no-sync", "-Atrust", "--no-locale", "data", **self.user)
        server = self.start(f"{POSTGRES[-1]}/postgres", "-D", "data", "-h", "", "-k", self.dir,
                            stderr=subprocess.DEVNULL, **self.user)
        self.addCleanup(server.wait)
        self.addCleanup(server.send_signal, signal.SIGQUIT)
        psql = f"{POSTGRES[-1]}/psql", "-XAtq", "-h", self.dir, "-p", 5432, "postgres"
        ask = lambda query: self.command(*psql, "-c", query, status=None, **self.user).stdout
        wait_until(lambda: ask("select 1"), "the server")
        for _ in range(2):
            client = self.start(*psql, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                                stderr=subprocess.DEVNULL, **self.user)
            print("select pg_advisory_lock(1);", file=client.stdin, flush=True)
        pid = int(wait_until(lambda: ask("select pid from pg_locks where not granted"), "the wait"))
        report = self.report(pid)
        self.assertRegex(report.threads[pid]["name"], "epoll")
        self.assertIn("ProcSleep", names(report.threads[pid]))
        self.assertIn([server.pid], map(peers, report.threads[pid]["waits"]))
        self.assertEqual(report.deadlocks, [])


class Surroundings(StuckCase):
    @unittest.skipUnless(shutil.which("gdb"), "needs gdb")
    def test_gdb_agrees(self):
        pid = self.scene("abba", 3).pid
        report = self.report(pid)
        said = self.command("gdb", "-nx", "-batch", "-p", pid, "-ex", "set backtrace past-main",
                            "-ex", "set print frame-info location-and-address", "-ex", "p first_lock.__data.__owner",
                            "-ex", "p table.lock.__data.__owner",
                            "-ex", "python [(t.switch(), print('stack', t.ptid[1], *(lambda up: up(up, gdb.newest_frame()))("
                            "lambda up, f: [] if not f else [f.pc()] * (f.type() == gdb.NORMAL_FRAME) + up(up, f.older()))))"
                            " for t in gdb.selected_inferior().threads()]").stdout
        self.assertEqual([[int(owner)] for owner in re.findall(r"^\$\d = (\d+)", said, re.M)],
                         [peers(report.wait(report.named[name]["tid"])) for name in ("backward", "forward")])
        self.assertEqual({tid: [int(frame["addr"], 16) for frame in thread["stack"] if "inlined" not in frame]
                          for tid, thread in report.threads.items()},
                         {int(tid): [int(pc) for pc in pcs.split()] for tid, pcs in re.findall(r"^stack (\d+)(.*)", said, re.M)})

    def test_the_process_notices_nothing(self):
        process = self.scene("fragile epoll", 2, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        before = stamps(process.pid)
        self.assertEqual(peers(self.report(process.pid).wait(family(process.pid)[1])), [os.getpid()])
        self.assertEqual(stamps(process.pid), before)
        self.assertEqual(process.communicate("x")[1], "wrote 1048576\nwaited 1\n")

    def test_a_stopped_process_stays_stopped(self):
        process = self.scene("spinner", 2, running=1)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        settle(process.pid, 2)
        before = stamps(process.pid)
        report = self.report(process.pid)
        self.assertEqual((report.wait(process.pid)["kind"], names(report.threads[process.pid])[0]), ("continue", "spin"))
        self.assertEqual(stamps(process.pid), before)
        self.assertEqual(os.waitpid(process.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED), (0, 0))

    @unittest.skipUnless(shutil.which("strace"), "needs strace")
    def test_a_spinner_is_stopped_where_perf_events_are_refused(self):
        pid = self.scene("spinner", 2, running=1).pid
        under = "strace", "-o/dev/null", "-etrace=perf_event_open", "-einject=perf_event_open:error=EACCES"
        self.assertEqual(names(self.report(pid, under=under).threads[pid])[:2], ["spin", "spinner"])
        self.assertEqual(os.waitpid(pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED), (0, 0))

    @unittest.skipIf(support.ON_ARM64, "needs 32-bit programs")
    def test_32_bit_programs(self):
        for words, _, report in self.each({"abba recursive": 3, "rwlocks": 2, "cycle POSIX": 3, "cycle OFD poll": 3}, bits=32):
            with self.subTest(words):
                self.assertEqual([len(tids) for tids in report.deadlocks], [2])

    @needs_root
    def test_a_container(self):
        for words, threads in ("abba", 4), ("cycle unix", 3), ("shared", 3):
            with self.subTest(words):
                _, pid, *others = family(self.scene(words, threads, under=[*OWN_NAMESPACE, "--net"]).pid)
                report = self.report(pid)
                self.assertEqual(report.threads[pid]["ns_pid"], 1)
                self.assertEqual(report.deadlocks, [set([pid, *others][-2:])])

    def test_text_and_limits(self):
        pid = self.scene("abba", 3).pid
        text = self.weft("stuck", pid, "--max-stack", 1, status=DEADLOCK).stdout
        self.assertRegex(text, r"forward/\d+ of process \d+: sleeping, seen for \d+\.\d{3} s, the whole time\n"
                               r"    in futex\(uaddr: .*\n    waits for mutex table\+0x4000, held by backward/\d+\n"
                               r"    kernel: \S+\n    stack:\n {8}\S.*\n\n")
        self.assertRegex(text, r"deadlock:\n    backward/\d+ waits for mutex first_lock, held by forward/\d+\n.*\n\Z")
        self.assertIn("name a process", self.weft("stuck", status=2).stderr)
        self.assertIn("no process 4194303", self.weft("stuck", 4194303, status=1).stderr)

    @needs_root
    @unittest.skipIf(support.ON_ARM64, "/proc does not give the link register")
    def test_trace_gives_a_blocked_call_its_stack_at_once(self):
        for backend in "bpf", "perf", "ptrace":
            with self.subTest(backend):
                log = self.dir / backend
                log.touch()
                trace = self.start(support.TRACE, "--backend", backend, "-o", log, "--max-stack", 4,
                                   "-p", self.scene("framed", 1).pid, stderr=subprocess.DEVNULL)
                wait_until(lambda: "main (" in log.read_text(), "the stack")
                self.assertRegex(log.read_text(), r"futex\(.* \.\.\.\n +syscall .*\n +fixed_frame .*\n +framed ")
                trace.terminate()
