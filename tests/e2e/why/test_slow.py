"""--why for a slow call, --gaps and --no-idle."""

import json
import socket
import subprocess
import unittest

import support
from e2e.view.test_formats import SCHEMA
from support import CACHE, OWN_NAMESPACE, needs_root, wait_until
from support.slow_calls import WAITS, SlowCalls, Splits, of_type, symbols

POSTGRES = CACHE / "postgresql/bin"
REDIS = CACHE / "redis-server/bin"


@needs_root
class Slow(SlowCalls, support.Case):
    def test_contention_for_a_cpu(self):
        note = self.last_call("contend", "getrandom", "--duration", "1us")
        self.assertGreater(note["runnable"], 0)
        self.assertGreater(note["running"], 0)
        self.assertEqual(note["blocked"], 0)

    def test_text_formats(self):
        for form in "perf", "short", "strace":
            text = "\n".join(self.trace("--format", form, "--why", "-e", "read", WAITS, "pipe"))
            self.assertRegex(text, rf"= 1\n +why: blocked [\d.]+ ms.* in \w*pipe_read, woken by helper/"
                                   rf"{int(self.done.stdout)}; runnable [\d.]+ ms; running [\d.]+ ms")
            text = "\n".join(self.trace("--format", form, "--gaps", "150", "--no-syscalls", WAITS, "compute"))
            self.assertRegex(text, r"--- no syscalls .*\n +why: blocked .* running .*\n.*\bspin\b")

    def test_quick_calls_have_no_note(self):
        calls = of_type(self.trace_json("--why", WAITS, "pipe"), "syscall")
        self.assertEqual([any(note["kind"] == "time" for note in call.get("why", [])) for call in calls],
                         [call.get("dur", 0) >= 10_000_000 for call in calls])

    def test_waker_outside_the_pid_namespace(self):
        tracer = self.start(*OWN_NAMESPACE, support.TRACE, "--why", "--duration", "1us", "-o", "lines", "-e",
                            "read", "head", "-c1", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        lines = self.dir / "lines"
        wait_until(lambda: lines.exists() and "read(fd: 0" in lines.read_text(), "the read")
        tracer.stdin.close()
        tracer.wait(support.PATIENCE)
        self.assertIn("woken by a task outside weft's PID namespace;", lines.read_text())

    def test_recording_and_timeline(self):
        self.command(support.TRACE, "record", "--why", "--gaps", "150", "--max-stack", "16", "-e", "read",
                     "sh", "-c", f"{WAITS} compute; {WAITS} pipe")
        objects = self.trace_json("-i", "perf.data", "--why", "--gaps", "100", "--timeline", "t.json")
        self.assertIn("only the gaps of at least 150 ms", self.done.stderr)
        for each in objects:
            SCHEMA.validate(each)
        call = [call for call in of_type(objects, "syscall") if call["comm"] == "waits"][-1]
        note = self.split_of(call)
        self.assertIn("send_byte", symbols(note["waker_stack"]))
        self.assertIn(["spin"], [symbols(gap.get("stack", []))[:1] for gap in of_type(objects, "gap")])

        events = json.loads((self.dir / "t.json").read_text())["traceEvents"]
        [start] = [each for each in events if each["ph"] == "s" and each["tid"] == note["waker_tid"]]
        [end] = [each for each in events if each["ph"] == "f" and each["id"] == start["id"]]
        self.assertEqual((end["tid"], round(end["ts"] * 1000)),
                         (call["tid"], call["ts"] + call["dur"] - note["woken_before_end"]))
        self.assertEqual(sum(each.get("cat") == "gap" for each in events), len(of_type(objects, "gap")))
        self.assertNotRegex("\n".join(self.trace("-i", "perf.data")), "why:|no syscalls")

    def test_what_cannot_tell_says_so(self):
        for backend in "perf", "ptrace":
            self.trace("--backend", backend, "--gaps", "1s", "true", status=125)
            self.assertIn("--gaps must watch the scheduler", self.done.stderr)
            self.trace("--backend", backend, "--why", "true")
            self.assertEqual(self.done.stderr.count("slow calls get no notes"), 1)
        self.trace("--gaps", "1s", "-s", "true", status=125)
        self.assertIn("--gaps shows only in lines", self.done.stderr)
        self.command(support.TRACE, "record", "true")
        self.trace("-i", "perf.data", "--gaps", "1s")
        self.assertIn("holds no gaps", self.done.stderr)


@needs_root
class Idle(support.Case):
    def test_only_the_futex_wait_that_was_woken_stays(self):
        selection = ["-e", "poll,ppoll,clock_nanosleep,futex,getpid"]
        self.command(support.TRACE, "record", WAITS, "idle")
        for words in [["-i", "perf.data"], *(["--backend", name, WAITS, "idle"] for name in ("bpf", "perf", "ptrace"))]:
            with self.subTest(words=words):
                calls = of_type(self.trace_json("--no-idle", *selection, *words), "syscall")
                self.assertEqual([(call["name"], call.get("errno")) for call in calls if call["comm"] == "waits"],
                                 [("getpid", None), ("futex", None)])
                rows = of_type(self.trace_json("--no-idle", "-s", *selection, *words), "summary")
                self.assertEqual([(row["name"], row["calls"]) for row in sorted(rows, key=lambda row: row["name"])
                                  if row["comm"] == "waits"], [("futex", 1), ("getpid", 1)])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@needs_root
class Servers(Splits, support.Case):
    attach, objects_of = SlowCalls.attach, SlowCalls.objects_of

    @unittest.skipUnless(POSTGRES.exists(), "needs PostgreSQL")
    def test_lock_wait_names_the_backend_that_held_the_lock(self):
        not_root, port = ["unshare", "--user", "--map-user=1"], free_port()
        self.command(*not_root, POSTGRES / "initdb", "--no-sync", "-U", "weft", "-D", "data")
        server = self.start(*not_root, POSTGRES / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "",
                            "-c", "deadlock_timeout=1h", stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.send_signal, 3)
        psql = [POSTGRES / "psql", "-XAtq", "-h", "127.0.0.1", "-p", port, "-U", "weft", "postgres"]
        wait_until(lambda: self.command(*psql, "-c", "", status=None).returncode == 0, "the server")
        holder, waiter = (self.start(*psql, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=1) for _ in "ab")

        def ask(session, query):
            session.stdin.write(query + ";\n")
            return session.stdout.readline().strip()

        holder_pid, waiter_pid = (int(ask(each, "select pg_backend_pid()")) for each in (holder, waiter))
        ask(holder, "select pg_advisory_lock(1)")
        tracer = self.attach(waiter_pid, "--why", "--duration", "20")
        waiter.stdin.write("select pg_advisory_lock(1);\n")
        wait_until(lambda: ask(holder, f"select pg_blocking_pids({waiter_pid})") != "{}", "the lock wait")
        wait_until(lambda: "poll" in self.command("cat", f"/proc/{waiter_pid}/wchan").stdout, "its sleep")
        ask(holder, "select pg_sleep(0.05), pg_advisory_unlock(1)")
        waiter.stdin.close()
        [wait] = [call for call in of_type(self.objects_of(tracer), "syscall")
                  if any(note.get("waker_pid") == holder_pid for note in call.get("why", []))]
        self.assertRegex(wait["name"], "epoll_p?wait")
        self.assertIn(f"woken by postgres/{holder_pid};", self.split_of(wait)["text"])

    @unittest.skipUnless(REDIS.exists(), "needs Redis")
    def test_lua_loop_is_a_gap(self):
        port = free_port()
        server = self.start(REDIS / "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                            "--busy-reply-threshold", "1000000", stdout=subprocess.DEVNULL)
        client = [REDIS / "redis-cli", "-h", "127.0.0.1", "-p", port]
        wait_until(lambda: "PONG" in self.command(*client, "ping", status=None).stdout, "the server")
        tracer = self.attach(server.pid, "--gaps", "100ms", "--no-syscalls")
        self.command(*client, "eval", "for i = 1, 2e8 do end", "0")
        self.command(*client, "shutdown")
        gaps = of_type(self.objects_of(tracer), "gap")
        [gap] = [gap for gap in gaps if "evalGenericCommand" in symbols(gap.get("stack", []))]
        self.assertGreaterEqual(gap["dur"], 100_000_000)
        self.assertGreater(self.split_of(gap)["running"], 0)
