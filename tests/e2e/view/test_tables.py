"""--by, --peer, --tree and --leaks."""

import collections
import fcntl
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import termios
import unicodedata
import unittest

import jsonschema

import support
from support import TRACE, needs_root, program, thorough, wait_until
from support.perf_data import ENTER, Maker

PERF_RECORD_EXIT, PERF_RECORD_FORK = 4, 7
MOVERS = program("movers_anyabi")
PYTHON = ["/usr/bin/python3", "-Sc"]
BACKENDS = ["bpf", "ptrace"] if os.geteuid() == 0 else ["ptrace"]
BITS = [64, 32] if support.THOROUGH and not support.ON_ARM64 else [64]
SCHEMA = jsonschema.Draft202012Validator(json.loads((support.ROOT / "docs/json.schema.json").read_text()))
OWN_NETWORK = ["unshare", "--net", "--mount", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]

# A server of TCP, UDP and a unix socket, and a client with another name, which asks it for an address.
TALK = r"""
import os, socket, struct
def serve_names():
    query, client = names.recvfrom(512)
    answer = b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 60, 4) + bytes([192, 0, 2, 7])
    names.sendto(query[:2] + b"\x81\x80\0\1\0\1\0\0\0\0" + query[12:query.index(0, 12) + 5] + answer, client)
os.system("ip address add 192.0.2.7/32 dev lo; echo nameserver 127.0.0.1 >resolv.conf;"
          "mount --bind resolv.conf /etc/resolv.conf")
names = socket.socket(type=socket.SOCK_DGRAM); names.bind(("127.0.0.1", 53))
web = socket.create_server(("", 80), family=socket.AF_INET6, dualstack_ipv6=True)
local = socket.socket(socket.AF_UNIX); local.bind("\0local"); local.listen()
if os.fork() == 0:
    open("/proc/self/comm", "w").write("client")
    address = socket.gethostbyname("shop.test")
    for place in [(address, 80)] * 3 + [("::1", 80)]:
        with socket.socket(socket.AF_INET6 if ":" in place[0] else socket.AF_INET) as each:
            each.connect(place); each.send(b"x" * 100); each.recv(9)
    with socket.socket(socket.AF_UNIX) as each:
        each.connect("\0local"); each.send(b"x" * 100); each.recv(9)
    socket.socket().connect_ex(("127.0.0.1", 81))
    os._exit(0)
serve_names()
for server in [web] * 4 + [local]:
    with server.accept()[0] as each:
        each.recv(100); each.send(b"ok")
os.wait()
"""


class TableCase(support.Case):
    def rows(self, *words, **options):
        found = self.trace_json(*words, **options)
        for each in found[:40] + found[-3:]:
            SCHEMA.validate(each)
        return found

    def everywhere(self, options, *command, record=(), under=()):
        """The rows from each backend, and then from a recording."""
        for backend in BACKENDS:
            yield self.rows("--backend", backend, *options, *command, under=under)
        self.command(*under, TRACE, "record", *record, *command)
        yield self.rows("-i", "perf.data", *options)

    def on_terminal(self, lines, columns, *words):
        near, far = pty.openpty()
        fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))
        with open(near, "rb", 0) as screen, open(far, "wb") as terminal:
            self.command(TRACE, "--backend", "ptrace", *words, stderr=terminal)
            terminal.write(b"\0")
            terminal.flush()
            shown = b""
            while not shown.endswith(b"\0"):
                shown += screen.read(4096)
        return shown[:-1].decode().splitlines()


def moved(rows):
    return sum(row["bytes_read"] for row in rows), sum(row["bytes_written"] for row in rows)


class By(TableCase):
    def check_bytes(self, rows):
        def of(test):
            return moved([row for row in rows if test(row)])
        self.assertEqual(of(lambda row: row.get("file") == f"{self.dir}/from"), (1240, 4096))
        self.assertEqual(of(lambda row: row.get("file") == f"{self.dir}/to"), (0, 234 + 904))
        self.assertEqual(of(lambda row: row.get("peer", {}).get("protocol") == "pipe"), (4, 4))
        self.assertEqual(of(lambda row: row.get("peer", {}).get("protocol") == "UNIX"), (5057, 5057))

    def test_bytes_are_exact_through_every_kind_of_call(self):
        for bits in BITS:
            for rows in self.everywhere(["--by", "file,peer"], program("movers_anyabi", bits), "bytes",
                                        record=["--string-limit", 100]):
                self.check_bytes(rows)

    @needs_root
    def test_bytes_and_leaks_through_io_uring(self):
        if self.command(MOVERS, "ring", status=None).returncode == 77:
            self.skipTest("needs io_uring")
        self.command(TRACE, "record", "--max-stack", 8, MOVERS, "ring")
        for words in [MOVERS, "ring"], ["-i", "perf.data"]:
            *rows, leak = self.rows("--by", "file,peer", "--leaks", *words)
            self.check_bytes(rows)
            self.assertEqual((leak["name"], leak["files"]), ("uring:openat", [f"{self.dir}/from"]))
            self.assertIn("leak_through_ring", [frame.get("symbol") for frame in leak["stack"]])
        self.assertIn("io_uring is not counted", self.trace("--backend", "ptrace", "--by", "file", MOVERS, "ring")[0])

    @thorough
    @needs_root
    @unittest.skipUnless(shutil.which("fio"), "needs fio")
    def test_bytes_agree_with_fio(self):
        for engine in "io_uring", "io_uring --fixedbufs --registerfiles --sqthread_poll", "pvsync", "splice":
            (self.dir / "data").write_bytes(bytes(1 << 20))
            rows = self.rows("--by", "file", *f"""fio --name=a --filename=data --size=1m --rw=randrw --iodepth=8
                                                  --output-format=json --output=out --ioengine={engine}""".split())
            [job] = json.loads("{" + (self.dir / "out").read_text().split("{", 1)[1])["jobs"]
            self.assertEqual(moved([row for row in rows if row.get("file") == f"{self.dir}/data"]),
                             (job["read"]["io_bytes"], job["write"]["io_bytes"]), engine)

    def test_it_says_when_a_recording_lacks_the_lengths_of_messages(self):
        self.command(TRACE, "record", "--backend", "ptrace", MOVERS, "bytes")
        self.assertIn("2 calls moved more than was captured", self.trace("-i", "perf.data", "--by", "peer")[0])

    def test_totals_follow_from_the_lines(self):
        found = self.trace_json("-S", "--by", "process,syscall,errno", "sh", "-c", "cat nothing; ls /; true")
        expected = collections.Counter()
        for call in found:
            if call["type"] == "syscall" and "ret" in call:
                expected[call["pid"], call["name"], call.get("errno")] += 1
        rows = [row for row in found if row["type"] == "total"]
        self.assertEqual({(row["pid"], row["name"], row.get("errno")): row["calls"] for row in rows},
                         expected)
        self.assertEqual({row["comm"] for row in rows}, {"sh", "cat", "ls"})
        self.assertEqual(sum(row["time"] for row in rows),
                         sum(row["total"] for row in found if row["type"] == "summary"))
        self.assertEqual([row["errors"] for row in rows], sorted((row["errors"] for row in rows), reverse=True))

    def test_a_build_s_files_and_what_it_looked_for(self):
        (self.dir / "there").mkdir()
        (self.dir / "not_there").mkdir()
        (self.dir / "there/own.h").write_text("int own;\n")
        (self.dir / "a.c").write_text('#include <own.h>\n#if __has_include(<absent.h>)\n#endif\n')
        (self.dir / "Makefile").write_text("a.i: a.c\n\t@cc -E -Inot_there -Ithere -o a.i a.c\n")
        files = {os.path.relpath(row["file"], self.dir): row for row in self.rows("--by", "file", "make")}
        self.assertEqual(moved([files["there/own.h"]]), (9, 0))
        self.assertEqual(files["a.i"]["bytes_written"], (self.dir / "a.i").stat().st_size)
        self.assertNotIn("missing", files["a.i"])
        self.assertEqual(files["not_there/own.h"]["found_as"], f"{self.dir}/there/own.h")
        self.assertEqual((files["there/absent.h"]["missing"], files["there/absent.h"].get("found_as")),
                         (True, None))

    def test_stacks_and_several_tables(self):
        rows = self.rows("--by", "stack,file", "--by", "container", "--sort", "calls", "-e", "openat",
                         MOVERS, "leak")
        self.assertEqual((rows[0]["by"], rows[0]["calls"], rows[0]["file"]), ("stack,file", 10, f"{self.dir}/five"))
        self.assertIn("leak_five", [frame.get("symbol") for frame in rows[0]["stack"]])
        self.assertEqual(rows[-1]["calls"], sum(row["calls"] for row in rows if row["by"] == "stack,file"))

    def test_a_table_fits_the_terminal_and_keeps_names_as_text(self):
        name = "\x1b[2J" + "長" * 60 + "-end"
        (self.dir / name).write_bytes(bytes(1 << 20))
        lines = self.on_terminal(24, 80, "--by", "file", "sh", "-c", f"wc -l '{name}' none 2>&- >/dev/null; true")
        widths = [sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) for line in lines]
        self.assertLess(len(lines), 24)
        self.assertIn(max(widths), (79, 80))
        self.assertRegex(lines[2], r"1048576 .*\.\.\.長+-end$")
        self.assertRegex("\n".join(lines), r"(?s)\A[^\x1b]*and \d+ more.*Never found:[^\x1b]*\Z")

    @thorough
    @needs_root
    def test_past_the_limit_the_smallest_rows_are_merged(self):
        lines = self.trace("--lossless", "--by", "file", "-e", "access,write", MOVERS, "files", 100_000)
        rows = [line.split() for line in lines if re.match(r" *\d", line)]
        self.assertRegex(lines[0], r"too many rows, so \d+ small ones were merged")
        self.assertEqual(rows[0][-1], f"{self.dir}/big")
        self.assertLess(len(rows), 1 << 16)
        self.assertEqual(sum(int(row[0]) for row in rows), 100_002)  # with /etc/ld.so.preload

    @needs_root
    def test_the_perf_backend_says_what_it_cannot_name(self):
        rows = self.rows("--backend", "perf", "--by", "file", "-e", "writev", MOVERS, "bytes")
        self.assertEqual(moved(rows), (0, 4000))


def peers_of(rows, comm):
    def name(peer):
        return (*(peer[key] for key in ("protocol", "address", "port", "local_port", "path", "name") if key in peer),
                *(each["comm"] for each in peer.get("processes", [])))
    return {name(row["peer"]): (*moved([row]), row["errors"]) for row in rows if row["comm"] == comm}


class Peers(TableCase):
    @needs_root
    def test_who_talks_to_whom(self):
        for rows in self.everywhere(["--by", "process,peer"], *PYTHON, TALK, under=OWN_NETWORK):
            client, server = peers_of(rows, "client"), peers_of(rows, "python3")
            self.assertLessEqual({
                ("UDP", "127.0.0.1", 53, "python3"): (43, 27, 0),
                ("TCP", "192.0.2.7", 80, "shop.test", "python3"): (6, 300, 0),
                ("TCP", "::1", 80, "python3"): (2, 100, 0),
                ("UNIX", "@local", "python3"): (2, 100, 0),
                ("TCP", "127.0.0.1", 81): (0, 0, 1)}.items(), client.items(), client)
            self.assertLessEqual({
                ("UDP", "127.0.0.1", 53, "client"): (27, 43, 0),
                ("TCP", "192.0.2.7", 80, "shop.test", "client"): (300, 6, 0),
                ("UNIX", "@local", "client"): (100, 2, 0)}.items(), server.items(), server)

    def test_the_ends_of_pipes_are_those_who_use_them(self):
        for rows in self.everywhere(["--by", "process,peer"], "sh", "-c", "seq 9 | tac | wc -c >/dev/null"):
            self.assertEqual(peers_of(rows, "tac"), {("pipe", "seq"): (18, 0, 0), ("pipe", "wc"): (0, 18, 0)})

    def test_an_end_that_is_not_traced_comes_from_proc(self):
        server = self.start(*PYTHON, "import socket, sys, time; s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]);"
                            "s.listen(); open('ready', 'w'); time.sleep(600)", self.dir / "s", stdin=subprocess.PIPE)
        wait_until((self.dir / "ready").exists, "the server")
        rows = self.rows("--by", "peer", *PYTHON, "import os, socket; os.write(1, b'12');"
                         f"socket.socket(socket.AF_UNIX).connect('{self.dir}/s')", stdout=server.stdin)
        self.assertEqual([(row["peer"]["protocol"], row["peer"]["processes"]) for row in rows],
                         [(kind, [{"comm": "python3", "pid": server.pid}]) for kind in ("pipe", "UNIX")])

    @thorough
    @needs_root
    def test_connections_that_come_and_go_share_a_row(self):
        rows = self.rows("--lossless", "--by", "peer", MOVERS, "connect", 12_000)
        self.assertCountEqual([(row["peer"]["path"], len(row["peer"]["processes"]), *moved([row])) for row in rows],
                              [("server", 1, 0, 12_000), ("server", 1, 12_000, 0)])

    @needs_root
    def test_peer_keeps_the_calls_on_either_end(self):
        self.command(*OWN_NETWORK, TRACE, "record", *PYTHON, TALK)
        for peer, counts in {":80": (4, 4, 8), "192.0.2.7": (3, 3, 6), "[::1]:80": (1, 1, 2), "::1": (1, 1, 2),
                             " :81, 192.0.2.7:1 ": (1, 0, 0), "127.0.0.1:53": (1, 0, 2)}.items():
            names = [each.get("name") for each in self.trace_json("-i", "perf.data", "--peer", peer)]
            self.assertEqual(tuple(map(names.count, ("connect", "accept4", "sendto"))), counts, peer)
            self.assertNotIn("openat", names)
        for backend in BACKENDS:
            found = self.trace_json("--backend", backend, "--peer", "[::1]:80", "-e", "connect,sendto",
                                    *PYTHON, TALK, under=OWN_NETWORK)
            self.assertEqual([each["ret"] for each in found], [0, 100, 2])

    @needs_root
    def test_a_peer_limits_the_rule_before_it(self):
        script = ("import socket; print([socket.socket().connect_ex(('127.0.0.1', port)) for port in (1, 2, 3)])")
        self.trace("--inject", "connect:error=EPERM", "--peer", ":1", "--inject", "connect:error=EIO",
                   "--peer", "127.0.0.1:3", *PYTHON, script, under=OWN_NETWORK)
        self.assertEqual(self.done.stdout, "[1, 111, 5]\n")


class Tree(TableCase):
    SCRIPT = ("env A=1 sh -c 'sleep 0.2; exit 3' 'long " + "x" * 300 + "'; (exit 4); sh -c 'kill -9 $$';"
              f"{program('chores_anyabi')} spin; exit 0")

    def test_each_process_and_the_longest_chain(self):
        for rows in self.everywhere(["--tree"], "sh", "-c", self.SCRIPT):
            root, shell, sleep, fork, killed, spinner = rows
            self.assertEqual([(row["depth"], row.get("status", row.get("signal"))) for row in rows],
                             [(0, 0), (1, 3), (2, 0), (1, 4), (1, "SIGKILL"), (1, 0)])
            self.assertEqual(root["argv"], ["sh", "-c", self.SCRIPT])
            self.assertEqual(shell["earlier_argv"], [["env", "A=1", *shell["argv"]]])
            self.assertEqual((shell["argv"][-1], sleep["parent"]), ("long " + "x" * 300, shell["pid"]))
            self.assertEqual([row for row in rows if "only_forked" in row], [fork])
            self.assertTrue(root["ts"] < shell["ts"] < sleep["ts"] < sleep["ts"] + 2e8 < fork["ts"])
            self.assertTrue(sleep["cpu_time"] < 2e7 < spinner["cpu_time"] <= spinner["dur"], rows)
            longest = max(shell, fork, killed, spinner, key=lambda row: row["dur"])
            self.assertEqual([row for row in rows if "longest_chain" in row],
                             [root, longest] + [sleep] * (longest is shell))

    def test_a_terminal_gets_whole_command_lines(self):
        lines = self.on_terminal(5, 70, "--tree", "sh", "-c", "/bin/true \033 " + "y" * 200 + "; exit 0")
        self.assertRegex(lines[0], r"^Longest chain \(\*\): sh/\d+ .* > true/\d+ ")
        self.assertEqual(lines[-1], lines[0])
        self.assertLessEqual(max(map(len, lines[1:-1])), 70)
        self.assertEqual(len(re.findall("y{200}", re.sub(r"\s", "", "".join(lines)))), 2)
        self.assertNotIn("\033", "".join(lines))

    def test_a_filter_leaves_its_processes_and_their_ancestors(self):
        rows = self.rows("--tree", "--comm-filter", "cat", "sh", "-c", "ls; env sh -c 'cat; true'; true")
        self.assertEqual([row["comm"] for row in rows], ["sh", "sh", "cat"])

    @needs_root
    def test_the_perf_backend_has_names_and_statuses(self):
        rows = self.rows("--tree", "--backend", "perf", "sh", "-c", "/bin/false; true")
        self.assertEqual([(row["comm"], row["status"]) for row in rows], [("sh", 0), ("false", 1)])

    @thorough
    def test_past_the_limit_the_shortest_lives_are_merged(self):
        maker, records = Maker(ENTER), []
        for pid in range(10, 70_010):
            def change(kind, time):
                return maker.with_sample_id(kind, maker.pack("IIIIQ", pid, 7, pid, 7, time), time, pid)
            records += [change(PERF_RECORD_FORK, pid * 1000), maker.sample(ENTER, pid * 1000 + 1, 39, *[0] * 6, tid=pid),
                        change(PERF_RECORD_EXIT, pid * 1000 + 2 + pid % 900)]
        (self.dir / "perf.data").write_bytes(maker.file([maker.comm(7, b"parent"), *records]))
        parent, *children, rest = self.rows("--tree", "-i", "perf.data")
        self.assertEqual(len(children) + rest["merged"], 70_000)
        self.assertLess(len(children), 1 << 16)
        self.assertEqual(sum(row["dur"] == 901 for row in children), 77)
        self.assertEqual(sum(row["dur"] for row in [*children, rest]), sum(2 + pid % 900 for pid in range(10, 70_010)))


class Leaks(TableCase):
    def leaks(self, rows):
        def maker(stack):
            return next(frame["symbol"] for frame in stack if frame.get("symbol", "").startswith("leak_"))
        return {maker(row["stack"]): (row["leaked"], row["inherited"], row["opened"],
                                      *map(os.path.basename, row["files"])) for row in rows}

    def test_the_stacks_that_opened_them(self):
        for bits in BITS:
            for rows in self.everywhere(["--leaks"], program("movers_anyabi", bits), "leak",
                                        record=["--max-stack", 8]):
                self.assertEqual(self.leaks(rows), {
                    "leak_five": (5, 0, 10, "five"), "leak_copy": (1, 0, 1, "copied"),
                    "leak_received": (1, 0, 1, "passed"), "leak_into_program": (0, 1, 1, "inherited")})
                self.assertEqual(rows[0]["leaked"], 5)
                self.assertEqual([row["original"] for row in rows if "original_stack" in row], ["openat"])

    def test_a_running_process_agrees_with_proc(self):
        script = """import os, socket, sys
before = os.open("/", 0); print(flush=True); sys.stdin.readline()
kept = [os.pipe(), socket.socketpair(), os.eventfd(0), os.dup(before), os.pidfd_open(os.getpid())]
os.close(kept[0][0]); os.close(before); print(flush=True); sys.stdin.readline()"""
        for backend in BACKENDS:
            target = self.start(*PYTHON, script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            target.stdout.readline()
            tracer = self.start(TRACE, "--backend", backend, "-vv", "--leaks", "--format", "json", "-o", "-",
                                "-p", target.pid, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            next(line for line in tracer.stderr if "tracing" in line)
            print(file=target.stdin, flush=True)
            target.stdout.readline()
            tracer.terminate()
            rows = [json.loads(line) for line in tracer.stdout][1:]
            self.assertEqual(sum(row["leaked"] for row in rows), len(os.listdir(f"/proc/{target.pid}/fd")) - 3)
            self.assertEqual({row["pid"] for row in rows}, {target.pid})

    @needs_root
    def test_a_recording_of_the_perf_backend_is_refused_as_that_backend_is(self):
        self.command(TRACE, "record", "-o", "whole", MOVERS, "leak")
        self.command(TRACE, "record", "--backend", "perf", MOVERS, "leak")
        for words in ["--leaks"], ["--by", "peer"], ["--peer", ":80"], ["--leaks", "-i", "whole"]:
            self.assertEqual(self.trace(*words, "-i", "perf.data", status=125), [])
            self.assertRegex(self.done.stderr, f"{words[0]} .*needs .* perf.data lacks that")
        self.assertRegex(self.weft("diff", "perf.data", "perf.data").stdout, "^perf.data is from perf events")
        self.assertNotIn("io_uring", self.trace("--leaks", "-i", "whole", "-i", "whole")[0])

    def test_no_leak_and_a_recording_that_cannot_tell(self):
        self.assertEqual(self.trace("--leaks", "true"), ["No descriptor that was opened in the trace was left open."])
        self.command(TRACE, "record", "--backend", "ptrace", "-e", "openat", "true")
        self.trace("-i", "perf.data", "--leaks", status=125)
        self.assertIn("this recording lacks some", self.done.stderr)
