"""Real programs under strace and under `weft strace`. To list all that differs:

    WEFT_DIFFERENCES=1 tests/run -v e2e.decode.test_differential
"""

import collections
import os
import shlex
import shutil
import sys
import textwrap

import support
from support import strace_oracle
from support.expectations import name_of

LEAST_IDENTICAL = 0.98
MOST_BARE = 0.01
MOST_SHOWN = 10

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


@support.needs_newest_strace
class Differential(support.Case):
    def run_all(self, *tracer):
        """Each task's lines, from the same files each time."""
        folder, output = self.dir / "work", self.dir / "trace"
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "tree").mkdir(parents=True)
        for name, text in FILES.items():
            (folder / "tree" / name).write_text(text)
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(folder), "TZ": "UTC"}
        present = [words for words in PROGRAMS if shutil.which(words[0], path=environment["PATH"])]
        self.assertGreaterEqual(len(present), 20)
        # One shell starts them all, so that the tracer starts once. Its own lines do not count.
        self.command(*strace_oracle.SAME_ADDRESSES, *tracer, "-f", "-o", output, "sh", "-ec",
                     "\n".join(map(shlex.join, present)), cwd=folder, env=environment)
        tasks = strace_oracle.parse(output.read_text(errors="replace"))
        del tasks[(0,)]
        return tasks

    def judge(self, backend, pairs):
        unequal = collections.defaultdict(list)
        for pair in pairs:
            if not strace_oracle.agrees(pair):
                unequal[name_of(pair.theirs or pair.ours)].append(pair)
        identical = 1 - sum(map(len, unequal.values())) / len(pairs)
        decoded, bare = map(sum, zip(*map(strace_oracle.bare_arguments, pairs)))
        summary = (f"{backend}: {identical:.2%} of {len(pairs)} lines are identical; "
                   f"{bare / decoded:.2%} of {decoded} decoded arguments are left bare")
        report = [f"{len(group)} of {name}, such as\n{strace_oracle.describe(group[0], 240)}"
                  for name, group in sorted(unequal.items(), key=lambda item: -len(item[1]))]
        if os.environ.get("WEFT_DIFFERENCES"):
            print(textwrap.indent("\n".join([summary, *report]), "# "))
        if identical < LEAST_IDENTICAL or bare / decoded >= MOST_BARE:
            self.fail("\n".join([summary, *report[:MOST_SHOWN]]))

    def compare(self, *options):
        before = self.run_all(support.NEWEST_STRACE, *options)
        ours = {backend: self.run_all(support.WEFT, "strace", "--backend", backend, *options)
                for backend in (["bpf", "ptrace"] if os.geteuid() == 0 else ["ptrace"])}
        after = self.run_all(support.NEWEST_STRACE, *options)
        for backend, tasks in ours.items():
            self.judge(backend, list(strace_oracle.pairs(before, [after], tasks)))

    def test_plain(self):
        self.compare()

    def test_verbose(self):
        self.compare("-v")

    def test_descriptor_names(self):
        self.compare("-y")
