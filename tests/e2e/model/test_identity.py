"""What a recording holds of each program: its command line and namespaces."""

import os
import struct

from support import Case, needs_root

KINDS = "cgroup", "ipc", "mnt", "net", "pid", "time", "user", "uts"
CHUNK_NAMESPACES, CHUNK_COMMAND_LINE = 0x29, 0x2a


def chunk(kind, data, status=0):
    return struct.pack("<BBBBIQ", kind, 0, status, 0, len(data), 0) + data


def command_line(words):
    whole = b"".join(os.fsencode(word) + b"\0" for word in words)
    return chunk(CHUNK_COMMAND_LINE, whole[:4096], len(whole) > 4096)


@needs_root
class Identity(Case):
    def test_a_program_that_ends_at_once(self):
        stat = ["stat", "-Lc", "%i", *(f"/proc/self/ns/{kind}" for kind in KINDS)]
        unshare = ["unshare", "--cgroup", "--ipc", "--mount", "--net", "--pid", "--uts", "--fork", *stat]
        long = ["env", "LONG=" + "x" * 5000, *unshare]
        for backend in "bpf", "ptrace":
            with self.subTest(backend):
                done = self.weft("record", "--backend", backend, "-o", "data", "-e", "getppid", *long)
                inodes = struct.pack("<8I", *map(int, done.stdout.split()))
                data = (self.dir / "data").read_bytes()
                for wanted in chunk(CHUNK_NAMESPACES, inodes), *map(command_line, (long, unshare, stat)):
                    self.assertTrue(wanted in data, wanted[:80])
