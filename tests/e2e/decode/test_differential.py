"""Real programs under strace and under `weft strace`. Every line must be equal."""

import shlex
import shutil
import sys

import support
from support import strace_oracle

MAX_SHOWN = 20

LOOPBACK = """
import os, select, socket
server = socket.create_server(("127.0.0.1", 0))
if os.fork() == 0:
    client = socket.create_connection(server.getsockname())
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.sendmsg([b"GET / ", b"HTTP/1.0"])
    client.recv(100)
    os._exit(0)
connection = server.accept()[0]
select.select([connection], [], [])
connection.sendall(connection.recvmsg(100)[0].lower())
os.wait()
"""

# In order: some work on what earlier ones left.
PROGRAMS = [
    ["ls", "-lR", "tree"],
    ["cat", "tree/words"],
    ["cp", "-a", "tree", "copy"],
    ["mv", "copy/words", "copy/moved"],
    ["ln", "-s", "moved", "copy/link"],
    ["chmod", "-R", "go-rwx", "copy"],
    ["touch", "-d", "2020-02-02", "copy/moved"],
    ["du", "-a", "copy"],
    ["rm", "-r", "copy"],
    ["sort", "-r", "tree/words"],
    ["dd", "if=/dev/zero", "of=zeros", "bs=512", "count=3", "conv=fsync", "status=none"],
    ["stat", "-f", "/proc"],
    ["id"],
    ["uname", "-a"],
    ["timeout", "10", "sleep", "0.001"],
    ["find", "tree", "-name", "*.c", "-size", "-2"],
    ["grep", "-r", "main", "tree"],
    ["sed", "-i", "s/one/two/", "tree/words"],
    ["tar", "cf", "tree.tar", "tree"],
    ["tar", "xf", "tree.tar"],
    ["gzip", "tree.tar"],
    ["git", "init", "-q", "--template=", "tree"],
    ["git", "-C", "tree", "add", "."],
    ["git", "-C", "tree", "status", "--short"],
    ["perl", "-e", "open my $f, '<', 'tree/words'; flock $f, 1; print <$f>; system 'true'"],
    ["bash", "-c", "trap 'echo caught' USR1; kill -USR1 $$; ulimit -n; read word < tree/words"],
    ["make", "-s", "-C", "tree"],
    ["ip", "address", "show", "lo"],
    [sys.executable, "-IS", "-c", "import os; print(os.listdir('tree'), os.urandom(4))"],
    [sys.executable, "-IS", "-c", LOOPBACK],
]

FILES = {
    "words": "one\nthree\nfour\n",
    "main.c": "int main(void) { return 0; }\n",
    "Makefile": "main.o: main.c\n\tgcc -c main.c\n",
}


@support.needs_root
@support.needs_newest_strace
class Differential(support.Case):
    def unequal(self, tracer, options):
        folder = self.dir / "work"
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "tree").mkdir(parents=True)
        for name, text in FILES.items():
            (folder / "tree" / name).write_text(text)
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(folder), "TZ": "UTC"}
        # One shell starts them all, so that the tracers start once.
        run = strace_oracle.trace_with_both(self, tracer, options, "sh", "-ec",
                                            "\n".join(map(shlex.join, PROGRAMS)), cwd=folder,
                                            env=environment)
        self.assertEqual(run.status, 0, run.stderr)
        self.assertGreaterEqual(len(run.tasks), len(PROGRAMS))
        return [pair for task in run.tasks for pair in task if pair.theirs != pair.ours]

    def compare(self, *options):
        problems = [strace_oracle.describe(pair, name)
                    for name, tracer in (("strace", [support.NEWEST_STRACE]),
                                         ("ptrace", strace_oracle.WEFT_BY_PTRACE))
                    for pair in self.unequal(tracer, options)]
        if problems:
            self.fail("\n".join([f"{len(problems)} lines differ", *problems[:MAX_SHOWN]]))

    def test_plain(self):
        self.compare()

    def test_verbose(self):
        self.compare("-v")

    def test_descriptor_names(self):
        self.compare("-y")
