"""DNS on port 53, and buffers that are not text. The server is the test's own, on a network of its own."""

import json
import re

import jsonschema

import support
from support import ROOT, TRACE, needs_root

# Each way to move a message, after a lookup by the C library.
CLIENT_AND_SERVER = r'''
import os, socket, struct, sys, threading
def name(text): return b"".join(bytes([len(part)]) + part.encode() for part in text.split(".")) + b"\0"
def record(kind, data, owner=b"\xc0\x0c"): return owner + struct.pack(">HHIH", kind, 1, 60, len(data)) + data
def query(text, kind): return struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + name(text) + struct.pack(">HH", kind, 1)
ZONE = {
    query("a-name-that-is-longer-than-the-limit.example", 1)[12:]:
        [record(5, name("host.example")), record(1, bytes([192, 0, 2, 1]), name("host.example"))],
    query("six.example", 28)[12:]: [record(28, socket.inet_pton(socket.AF_INET6, "2001:db8::1"))],
    query("mail.example", 15)[12:]: [record(15, b"\0\x0a\xc0\x11"), record(99, b"x")],
    query("text.example", 16)[12:]: [record(16, b"\2a\x1b\1b")],
    query("many.example", 1)[12:]: [record(1, bytes([10, 0, 0, n])) for n in range(100)],
    query("none.example", 1)[12:]: [],
}
def answer(asked):
    found = ZONE.get(asked[12:])
    return (asked[:2] + struct.pack(">5H", 0x8180 + 3 * (found is None), 1, len(found or []), 0, 0) +
            asked[12:] + b"".join(found or []))
def framed(message): return struct.pack(">H", len(message)) + message
def serve():
    while True:
        asked, peer = udp.recvfrom(512)
        udp.sendto(answer(asked), peer)
def datagrams(): return socket.socket(type=socket.SOCK_DGRAM)
at = ("127.0.0.1", 53)
udp, tcp = datagrams(), socket.create_server(at)
udp.bind(at)
threading.Thread(target=serve, daemon=True).start()
socket.gethostbyname("a-name-that-is-longer-than-the-limit.example")
s = datagrams()
s.sendto(query("six.example", 28), at); s.recvfrom(2000)
s.sendmsg([query("mail.example", 15)], [], 0, at); s.recvmsg(2000)
s.sendto(query("six.example", 28), ("127.0.0.1", 54))
s = datagrams(); s.connect(at)
for asked in query("text.example", 16), query("many.example", 1), query("e\x1b x.example", 1):
    os.write(s.fileno(), asked); os.read(s.fileno(), 2000)
s = socket.create_connection(at)
s.send(framed(query("none.example", 1)) + framed(query("six.example", 28)))
other = tcp.accept()[0]
other.send(framed(answer(query("none.example", 1))) + b"no message")
s.recv(2); s.recv(30); s.recv(30)
'''
LONG = "A a-name-that-is-longer-than-the-limit.example"
EXPECTED = [
    f"sendto {LONG}?",
    f"recvfrom {LONG} -> CNAME host.example, 192.0.2.1",
    "sendto AAAA six.example?",
    "recvfrom AAAA six.example -> 2001:db8::1",
    "sendmsg MX mail.example?",
    "recvmsg MX mail.example -> 10 example, TYPE99",
    "write TXT text.example?",
    r'read TXT text.example -> "a\33b"',
    "write A many.example?",
    "read A many.example -> " + "".join(f"10.0.0.{n}, " for n in range(75)) + "...",
    r"write A e\027\032x.example?",
    r"read A e\027\032x.example -> NXDOMAIN",
    "sendto A none.example?; AAAA six.example?",
    "sendto A none.example -> no records",
    "recvfrom A none.example -> no records",
]


@needs_root
class Messages(support.Case):
    def setUp(self):
        super().setUp()
        (self.dir / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        (self.dir / "nsswitch.conf").write_text("hosts: dns\n")
        self.network = ["unshare", "--net", "--mount", "sh", "-ec", """ip link set lo up
            mount -B resolv.conf /etc/resolv.conf; mount -B nsswitch.conf /etc/nsswitch.conf
            exec "$@" """, "sh"]
        self.program = ["/usr/bin/python3", "-Sc", CLIENT_AND_SERVER]

    def of_the_client(self, lines):
        client = lines[0].split(": ", 1)[1].split()[0].split("/")[1]
        return [" ".join(found.groups()) for line in lines
                if (found := re.search(rf"/{client} .*?(\w+)\(.* \(dns: (.*)\)$", line))]

    def test_each_way_to_move_one_on_each_backend(self):
        for backend in "bpf", "ptrace":
            with self.subTest(backend):
                lines = self.trace("--backend", backend, "-e", "%network,read,write", *self.program,
                                   under=self.network)
                self.assertEqual(self.of_the_client(lines), EXPECTED)

    def test_a_recording_in_each_format(self):
        self.command(*self.network, TRACE, "record", "-e", "%network,read,write", *self.program)
        self.assertEqual(self.of_the_client(self.trace("-i", "perf.data")), EXPECTED)
        self.assertIn("(dns: AAAA six.example?)", "".join(self.trace("-i", "perf.data", "--format", "short")))
        self.assertNotIn("dns", "".join(self.trace("-i", "perf.data", "--format", "strace", "-e", "%network"))
                         .replace("nsswitch", ""))
        calls = [call for call in self.trace_json("-i", "perf.data") if "dns" in call]
        schema = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/json.schema.json").read_text()))
        for call in calls:
            schema.validate(call)
        self.assertEqual(
            next(call["dns"] for call in calls if call["name"] == "recvmsg"),
            [{"name": "mail.example", "type": "MX", "id": 7, "status": "NOERROR", "answers": [
                {"name": "mail.example", "type": "MX", "ttl": 60, "data": "10 example"},
                {"name": "mail.example", "type": "TYPE99", "ttl": 60}]}])


class BinaryBytes(support.Case):
    def test_only_text_shows_letters_beyond_ascii(self):
        shown = {r"\320\226 \303\251\n": '"Ж é\\n"', r"\251\320\226\320": r'"\251Ж\320"',
                 r"\320\226\0": r'"\320\226\0"', r"\320\226\377a": r'"\320\226\377a"'}
        lines = self.trace("-e", "write", "sh", "-c", "".join(f"printf '{text}';" for text in shown))
        self.assertEqual([line.split("buf: ")[1].split(", count")[0] for line in lines if "buf: " in line],
                         list(shown.values()))

    def test_random_bytes_are_ascii(self):
        lines = self.trace("-e", "getrandom", "/usr/bin/python3", "-Sc",
                           "import os\nfor _ in range(500): os.getrandom(2)")
        self.assertGreater(len(lines), 500)
        self.assertEqual([line for line in lines if not line.isascii()], [])
