"""weft diff."""

import json
import os
import shutil
import unittest

import support
from e2e.view.test_tables import OWN_NETWORK, PYTHON, SCHEMA
from support import OWN_NAMESPACE, TRACE, needs_root, program, thorough

# Temporary names, pids, descriptor numbers, ports and the order of threads all vary.
RESTLESS = """
import os, random, socket, tempfile, threading
os.dup2(os.open("/etc/passwd", 0), fd := random.randrange(100, 900)); os.stat(f"/proc/{os.getpid()}/fd/{fd}")
def work(size):
    with tempfile.NamedTemporaryFile(dir=".") as file, tempfile.TemporaryFile(dir=".") as nameless:
        os.write(file.fileno(), bytes(size)); os.write(nameless.fileno(), b"x")
threads = [threading.Thread(target=work, args=[size]) for size in random.sample(range(1, 9), 8)]
[each.start() for each in threads]; [each.join() for each in threads]
server = socket.create_server(("127.0.0.1", 0)); socket.create_connection(server.getsockname()).send(b"hi")
server.accept()[0].recv(2); print(os.getpid())
os.system(f"touch {tempfile.mkdtemp(dir='.')}/lock.{os.getpid()}")
"""


class Diff(support.Case):
    def record(self, name, *command, under=(), quick=True, **options):
        """A short run is recorded soonest with ptrace."""
        self.command(*under, TRACE, "record", *["--backend", "ptrace"] * quick, "-o", self.dir / name, *command, status=None, **options)

    def differences(self, status):
        found = [json.loads(line) for line in
                 self.weft("diff", "good", "bad", "--format", "json", status=status).stdout.splitlines()]
        for each in found[:20]:
            SCHEMA.validate(each)
        return [each for each in found[1:] if "minor" not in each]

    def check_equal(self, *command, prepare=lambda folder: None):
        for name in "good", "bad":
            (folder := self.dir / f"in-{name}").mkdir()
            prepare(folder)
            with open(self.dir / f"{name}.log", "w") as log:
                self.record(name, *command, quick=False, cwd=folder, stdout=log)
        self.assertEqual(self.differences(None), [])
        self.weft("diff", "good", "bad")

    def test_two_runs_of_a_restless_program_are_equal(self):
        self.check_equal(*PYTHON, RESTLESS)

    def test_two_commits_are_equal(self):
        """git tries a temporary name for each object before it has made the folder."""
        self.check_equal("env", "GIT_AUTHOR_DATE=@0 +0000", "GIT_COMMITTER_DATE=@0 +0000", "sh", "-c",
                         "git init -q && seq 9 >a && git add a && git -c user.name=a -c user.email=a commit -qm a")

    def test_a_temporary_file_that_cannot_be_made(self):
        (self.dir / "folder").mkdir()
        self.record("good", "mktemp", "-p", "folder")
        shutil.rmtree(self.dir / "folder")
        self.record("bad", "mktemp", "-p", "folder")
        first = self.differences(1)[0]
        self.assertEqual((first["kind"], first["subject"]), ("result", f"{self.dir}/folder/<temp>"))

    @thorough
    def test_two_parallel_builds_are_equal(self):
        def prepare(folder):
            (folder / "Makefile").write_text("app: a.o b.o\n\t@cc -o app a.o b.o\n")
            (folder / "a.c").write_text("int main(void) { return 0; }\n")
            (folder / "b.c").write_text("int b;\n")
        self.check_equal("make", "-j2", prepare=prepare)

    @thorough
    @unittest.skipUnless(shutil.which("node"), "needs node")
    def test_two_runs_of_node_are_equal(self):
        self.check_equal("node", "-e", "fs.readFile('/etc/passwd', () => child_process.exec('ls | wc'))")

    @needs_root
    def test_backends_and_pid_namespaces_are_no_difference(self):
        script = "cat /proc/$$/stat >lock.$$; rm lock.$$; cat /etc/passwd | wc -l"
        self.record("good", "sh", "-c", script, quick=False)
        self.record("bad", "sh", "-c", script, under=OWN_NAMESPACE)
        self.assertEqual(self.differences(None), [])

    def test_the_first_difference_is_the_cause_and_not_what_came_before_or_after(self):
        script = "cat settings >/dev/null && ls >/dev/null"
        (self.dir / "settings").write_text("a")
        self.record("good", "sh", "-c", script, env={"PATH": "/usr/bin"})
        (self.dir / "settings").unlink()
        self.record("bad", "sh", "-c", script, env={"PATH": "/no/such:/usr/bin", "LANG": "C.UTF-8"})
        first, *rest = self.differences(1)
        self.assertEqual([first[key] for key in ("first", "kind", "name", "subject")],
                         [True, "result", "openat", f"{self.dir}/settings"])
        self.assertEqual((first["a"]["results"], first["b"]["results"]), (["ok"], ["ENOENT"]))
        self.assertEqual({each["subject"]: each["b"]["results"] for each in rest if each["kind"] == "program"},
                         {"ls": [], "cat settings": ["ran", "status 1"], f"sh -c {script}": ["ran", "status 1"]})
        self.assertRegex(self.weft("diff", "good", "bad", status=1).stdout,
                         r"\AFirst difference: the result of openat on .*/settings\n  good +ok\n.*= 3\n"
                         r"  bad +ENOENT\n.*cat/\d+ openat.*ENOENT(?s:.*)Programs:(?s:.*)Files:(?s:.*)Results:")

    def test_a_file_that_is_read_more_often_is_no_cause(self):
        (self.dir / "link").symlink_to("/etc/passwd")
        script = "read a <link; if [ $MORE ]; then /bin/true; read a <link; fi"
        for name, more in ("good", ""), ("bad", "1"):
            self.record(name, "sh", "-c", script, env={"MORE": more})
        self.assertRegex(self.differences(1)[0]["subject"], "/bin/true$")

    def test_a_file_of_another_size_and_another_count(self):
        for name, count in ("good", 5), ("bad", 500):
            (self.dir / "count").write_text(str(count))
            self.record(name, *PYTHON, "import os; [os.getppid() for _ in range(int(open('count').read()))]")
        self.assertEqual([(each["kind"], each.get("name"), each["a"]["bytes_read"] or each["a"]["calls"],
                           each["b"]["bytes_read"] or each["b"]["calls"]) for each in self.differences(1)],
                         [("file", None, 1, 3), ("count", "getppid", 5, 500)])

    @needs_root
    def test_another_peer_that_refuses_a_connect_that_does_not_block(self):
        script = ("import os, socket; server = socket.create_server(('127.0.0.1', 80)); client = socket.socket();"
                  "client.settimeout(60); client.connect_ex(('127.0.0.1', int(os.environ['PORT'])))")
        for name, port in ("good", "80"), ("bad", "81"):
            self.record(name, *PYTHON, script, under=OWN_NETWORK, env={**os.environ, "PORT": port})
        self.assertEqual([(each["kind"], each["subject"], "ECONNREFUSED" in each["b"]["results"])
                          for each in self.differences(1)],
                         [("peer", "TCP 127.0.0.1:81", True), ("peer", "TCP 127.0.0.1:80", False)])

    def test_time_alone_shows_and_is_no_difference(self):
        self.record("good", program("chores_anyabi"), "count", 1)
        self.record("bad", "--inject", "fchdir:delay_enter=1s", program("chores_anyabi"), "count", 1)
        self.assertRegex(self.weft("diff", "good", "bad").stdout, r"Times:\n.*\n~ .* [\d.]+ s +fchdir")

    def test_trouble(self):
        self.record("good", "true")
        (self.dir / "text").write_text("hello\n" * 100)
        for words, message in (["good"], "name two recordings"), (["good", "none"], "none"), (["text", "good"], "text"):
            self.assertIn(message, self.weft("diff", *words, status=2).stderr)
        self.assertEqual(self.weft("diff", "good", "good").stdout, "")
