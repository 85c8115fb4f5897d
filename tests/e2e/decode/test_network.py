"""Netlink, addresses, options and control messages: sweeps against strace, and real programs."""

import ctypes
import json
import os
import shutil
import socket
import sys
import unittest

import support
from support import network_calls as made_up
from support import strace_oracle
from support.known_differences import Known

OWN_NETWORK = ["unshare", "--net"]
NEW_NETWORK = 0x40000000
PATH = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
RULES = ("add table inet t; add chain inet t c { type filter hook input priority -5; }; "
         "add rule inet t c tcp dport { 22, 80 } drop")
SETUP = """
ip link add br0 type bridge; ip link add v0 type veth peer name v1; ip link set v0 master br0
ip link set lo up; ip link set v1 up; ip address add 10.0.0.1/24 dev v1
"""
PROGRAMS = f"""
ip route add 10.1.0.0/16 nexthop via 10.0.0.2 nexthop via 10.0.0.3 weight 2
ip -d -s link; ip address; ip route; ip rule; ip neighbour; ip ntable; ip netconf; ip addrlabel
bridge -d link; bridge fdb; bridge mdb; tc -s qdisc; ss -aemi; ethtool -l v1; ethtool -k v1
nft '{RULES}'; nft list ruleset
"""
needs_tools = unittest.skipUnless(
    all(shutil.which(tool, path=PATH["PATH"]) for tool in ("ip", "nft", "ethtool")),
    "needs iproute2, nftables and ethtool")


def has_protocol(protocol):
    try:
        socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol).close()
    except OSError:
        return False
    return True


@support.needs_root
@support.needs_newest_strace
class Sweeps(support.Case):
    def lines(self, tracer, options):
        with open(self.dir / "script") as script:
            self.command(*OWN_NETWORK, *tracer, "-qq", "-a0", "-o", "out", "-e", ",".join(made_up.NAMES),
                         *options, support.program("scripted"), stdin=script)
        return (self.dir / "out").read_text().splitlines()

    def compare(self, calls, *options):
        calls = list(calls)
        (self.dir / "script").write_bytes(b"".join(calls))
        theirs, ours = self.lines([support.NEWEST_STRACE], options), self.lines([support.WEFT, "strace"], options)
        self.assertEqual((len(theirs), len(ours)), (len(calls), len(calls)))
        known = Known()
        self.assertEqual([pair for pair in zip(theirs, ours) if not known.explains(options, *pair)][:3], [])

    def netlink(self, lengths, *options):
        for protocol in filter(has_protocol, [0, 2, 4, 6, 7, 9, 12, 15, 16, 21]):
            with self.subTest(protocol=protocol, options=options):
                self.compare([*made_up.opening(protocol), *made_up.attributes(protocol, lengths),
                              *made_up.messages(protocol)], *options)

    def sockets(self, lengths, *options):
        self.compare([*made_up.addresses(), *made_up.protocols(), *made_up.control_messages(),
                      *made_up.options(lengths)], "-e", "inject=getsockopt:retval=0", *options)

    def test_netlink(self):
        self.netlink([260])

    def test_netlink_is_dumped(self):
        script = b"".join([*made_up.opening(made_up.ROUTE), made_up.sending(made_up.message(1, b"text"))])
        (self.dir / "script").write_bytes(script)
        theirs, ours = (self.lines(tracer, ["-e", "write=3"])
                        for tracer in ([support.NEWEST_STRACE], [support.WEFT, "strace"]))
        self.assertIn("74 65 78 74", ours[-1])
        self.assertEqual(ours, theirs)

    def test_sockets(self):
        self.sockets([6])

    @support.thorough
    def test_each_length_and_style(self):
        for options in ([], ["-v"], ["-Xraw"], ["-Xverbose"], ["-s2"]):
            self.netlink(made_up.LENGTHS, *options)
            with self.subTest(options=options):
                self.sockets([0, 1, 4, 6, 8, 16, 300], *options)


@support.needs_root
class Programs(support.Case):
    def assert_has(self, objects, *expected):
        found = list(made_up.attributes_in(objects))
        self.assertEqual([each for each in expected if each not in found], [])

    @needs_tools
    @support.needs_newest_strace
    def test_as_strace(self):
        libc, home = ctypes.CDLL(None), os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.addCleanup(os.close, home)
        self.addCleanup(libc.setns, home, NEW_NETWORK)
        self.assertEqual(libc.unshare(NEW_NETWORK), 0)
        self.command("sh", "-ec", SETUP, env=PATH)
        run = strace_oracle.trace_with_both(self, [support.NEWEST_STRACE], ["-v", "-e", "%network,ioctl,openat"],
                                            "sh", "-ec", PROGRAMS, env=PATH)
        self.assertEqual(run.status, 0, run.stderr)
        pairs = [pair for task in run.tasks for pair in task]
        self.assertGreater(sum("nla_type" in (pair.ours or "") for pair in pairs), 30)
        strace_oracle.assert_alike(self, pairs, ["-v"])

    @needs_tools
    def test_ethtool_and_nftables(self):
        script = f"{SETUP} ethtool -l v1; nft '{RULES}'"
        for backend in ("bpf", "ptrace"):
            calls = self.trace_json("--backend", backend, "-e", "sendto,sendmsg,recvmsg", "sh", "-ec", script,
                                    under=OWN_NETWORK, env=PATH)
            self.assert_has(calls, ("ETHTOOL_A_HEADER_DEV_NAME", "v1"), ("ETHTOOL_A_CHANNELS_RX_COUNT", 1),
                            ("NFTA_HOOK_PRIORITY", -5), ("NFTA_META_KEY", "NFT_META_L4PROTO"),
                            ("NFTA_VERDICT_CODE", "NF_DROP"), ("IFLA_INFO_KIND", "veth"))
            self.assertIn('"cmd": "ETHTOOL_MSG_CHANNELS_GET_REPLY"', json.dumps(calls))

    def test_families_are_recorded_and_reach_the_printers(self):
        """There are enough lines for other threads to print some."""
        asking = made_up.message(16, made_up.header(3, 4) + made_up.attribute(2, b"ethtool\0"), 1)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, made_up.GENERIC) as own:
            own.send(asking)
            family = int.from_bytes(own.recv(4096)[36:38], "little")
        calls = [made_up.sending(made_up.message(family, made_up.header(6, 4), 1))] * 12000
        (self.dir / "script").write_bytes(b"".join(made_up.opening(made_up.GENERIC) + calls))
        with open(self.dir / "script") as script:
            self.command(*OWN_NETWORK, support.TRACE, "record", "--lossless", "-o", "saved", "-e", "sendto",
                         support.program("scripted"), stdin=script)
        lines = self.trace("-i", "saved")
        self.assertEqual(sum("nlmsg_type: ethtool" in each and "cmd: LINKSTATE_GET" in each for each in lines),
                         len(calls))

    def test_text_option(self):
        lines = self.trace("-e", "setsockopt", sys.executable, "-IS", "-c", "import socket as s; "
                           "s.socket().setsockopt(s.SOL_TCP, s.TCP_CONGESTION, b'reno')")
        self.assertIn('optname: CONGESTION, optval: "reno"', lines[0])
