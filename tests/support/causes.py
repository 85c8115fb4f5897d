"""Makes calls fail under --why, from a few lines of Python."""

import textwrap

from support import Case

PRELUDE = r"""
import ctypes, fcntl, os, resource, select, socket, struct, sys, time
libc = ctypes.CDLL(None)
LOG = os.open("trace.out", os.O_RDONLY)
ARM = os.uname().machine == "aarch64"

def fail(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except OSError:
        pass

def wait_for_weft(word):
    fail(os.close, {"begin": 7777, "end": 8888}[word])
    while word == "end" and b'"fd":8888' not in os.pread(LOG, 1 << 24, 0):
        time.sleep(0.01)

def become(uid, *groups):
    os.setgroups(groups), os.setgid(uid), os.setuid(uid)

def mount(target, flags=0, data=None, source=b"none", kind=b"tmpfs"):
    return libc.mount(source, target.encode(), kind, ctypes.c_ulong(flags), data)

def own_network():
    assert libc.unshare(0x40000000) == 0
    fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))

def refuse_by_seccomp(number, error):
    code = ctypes.create_string_buffer(struct.pack("HBBI" * 4, 0x20, 0, 0, 0, 0x15, 0, 1, number,
                                                   6, 0, 0, 0x50000 | error, 6, 0, 0, 0x7fff0000))
    assert libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(code)), 0, 0) == 0

def forbid_reading_by_landlock():
    assert libc.syscall(446, libc.syscall(444, struct.pack("Q", 4), 8, 0), 0) == 0
"""

SOCKET_FAILURES = """
    own_network()
    fail(socket.socket().connect, ("127.0.0.1", 9))
    fail(socket.socket(socket.AF_INET6).connect, ("::1", 9))
    s = socket.socket(type=socket.SOCK_DGRAM); s.connect(("127.0.0.1", 9)); s.send(b"x")
    fail(s.recv, 1)
    server = socket.create_server(("127.0.0.1", 80))
    s = socket.socket(); s.connect(("127.0.0.1", 80)); s.send(b"unread")
    peer = server.accept()[0]; select.select([peer], [], []); peer.close()
    fail(s.recv, 1)"""
NO_SOCKET = "ECONNREFUSED: this machine dropped its packet: NO_SOCKET"
ABORTED = "ECONNRESET: its peer on this machine sent a reset: TCP_ABORT_ON_CLOSE"

MOUNT_FAILURES = """
    assert libc.unshare(0x20000) == 0
    fd = libc.syscall(430, b"tmpfs", 0)
    libc.syscall(431, fd, 1, b"size", b"huge", 0)
    libc.syscall(431, fd, 99, None, None, 0)
    assert b"size" in os.read(fd, 99)
    mount(".", data=b"nonsense=1")"""
MOUNT_MESSAGES = ["EINVAL: the kernel said (mount log): tmpfs: Bad value for 'size'", "EOPNOTSUPP: ",
                  "EINVAL: the kernel said (kernel log): tmpfs: Unknown parameter 'nonsense'"]

# A route through a gateway that cannot be reached. The socket asks for no extended acks.
BAD_ROUTE = """
    s = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)
    s.send(struct.pack("IHHII8BIHH4B", 36, 24, 0x605, 7, 0, 2, 0, 0, 0, 254, 3, 0, 1, 0, 8, 5, 1, 2, 3, 4))
    os.read(s.fileno(), 4096)"""


class CauseCase(Case):
    def setUp(self):
        super().setUp()
        self.dir.chmod(0o755)

    def python(self, code):
        """A command that stays until weft has shown its calls, and so has looked at what it needs."""
        return ("/usr/bin/python3", "-Sc",
                f"{PRELUDE}\nwait_for_weft('begin')\n{textwrap.dedent(code)}\nwait_for_weft('end')")

    def causes(self, code, *options):
        """For each call that fails, "ERRNO: NOTE | NOTE", with "." for the test's folder."""
        calls = self.trace_json("--why", "--failure", "-q", *options, *self.python(code))
        first, last = (i for i, call in enumerate(calls)
                       if call["args"].get("fd") in ({"fd": 7777}, {"fd": 8888}))
        # Python asks for the peer of each socket that it finds left open.
        self.calls = [call for call in calls[first + 1:last] if call["name"] != "getpeername"]
        self.notes = [note for call in self.calls for note in call.get("why", [])]
        return [f"{call.get('errno', call['ret'])}: " + " | ".join(
            note["text"].split("; seen after")[0].replace(str(self.dir), ".")
            for note in call.get("why", []) if note["kind"] != "time") for call in self.calls]
