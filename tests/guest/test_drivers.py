"""What programs ask of drivers that only a guest has."""

import os
import pathlib
import subprocess
import sys
import unittest

import support
from support import network_calls, strace_oracle, thorough

PROGRAMS = """
truncate -s 128M disk; mkdir volume
device=$(losetup --find --show disk); losetup --set-capacity $device; losetup $device
dmsetup version; dmsetup targets
printf '0 262144 linear %s 0\\n262144 8 zero\\n' $device | dmsetup create both
dmsetup ls; dmsetup table both; dmsetup status both; dmsetup deps both; dmsetup rename both one
dmsetup remove one
mkfs.btrfs -q $device; mount $device volume; echo text >volume/file
btrfs subvolume create volume/a; btrfs subvolume snapshot -r volume/a volume/b
btrfs subvolume list volume; btrfs subvolume show volume/b; btrfs subvolume delete volume/b
btrfs filesystem df volume; btrfs filesystem usage volume; btrfs filesystem label volume name
btrfs filesystem defragment volume/file; btrfs filesystem sync volume; btrfs device stats volume
btrfs quota enable volume; btrfs qgroup limit 1G volume/a; btrfs qgroup show volume
btrfs inspect-internal inode-resolve $(stat -c %i volume/file) volume
btrfs balance start -dusage=0 volume
umount volume; losetup --detach $device
"""
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DM_DISABLE_UDEV": "1"}
# A dump from each family. The operands are its name, the command and the attributes.
DUMPS = """
import socket, struct
def attribute(kind, text):
    return struct.pack("HH", 5 + len(text), kind) + text + bytes(4 - len(text) % 4)
def ask(family, flags, command, attributes):
    own = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, 16)
    own.send(struct.pack("IHHIIBBH", 20 + len(attributes), family, flags, 1, 0, command, 1, 0) + attributes)
    return own.recv(32768)
def dump(name, command, attributes=b""):
    reply = ask(16, 1, 3, attribute(2, name))
    ask(struct.unpack_from("H", reply, 24 + len(attribute(2, name)))[0], 0x301, command, attributes)
dump(b"wireguard", 0, attribute(2, b"wg0"))
dump(b"nl80211", 5)
dump(b"devlink", 1, attribute(1, b"pci"))
"""


def setUpModule():
    if not os.environ.get("DRIVER_MODULES"):
        raise unittest.SkipTest("needs the kernel's modules")
    folder = pathlib.Path(os.environ["DRIVER_MODULES"])
    for module in (folder / "order").read_text().split():
        name = module.removesuffix(".ko").replace("-", "_")
        if not os.path.exists(f"/sys/module/{name}"):
            subprocess.run(["insmod", folder / module], check=True)
            unittest.addModuleCleanup(subprocess.run, ["rmmod", name])


@thorough
class Storage(support.Case):
    @support.needs_newest_strace
    def test_as_strace(self):
        run = strace_oracle.trace_with_both(self, [support.NEWEST_STRACE], ["-v", "-e", "ioctl,openat"],
                                            "sh", "-ec", PROGRAMS, cwd=self.dir, env=ENVIRONMENT)
        self.assertEqual(run.status, 0, run.stderr)
        pairs = [pair for task in run.tasks for pair in task]
        for request in ("LOOP_CONFIGURE", "DM_TABLE_LOAD", "BTRFS_IOC_TREE_SEARCH"):
            self.assertTrue(any(request in (pair.ours or "") for pair in pairs), request)
        strace_oracle.assert_alike(self, pairs, ["-v"])


@thorough
class GenericNetlink(support.Case):
    def test_families(self):
        self.command("ip", "link", "add", "wg0", "type", "wireguard", env=ENVIRONMENT)
        calls = self.trace_json("-e", "sendto,recvfrom", sys.executable, "-IS", "-c", DUMPS)
        found = list(network_calls.attributes_in(calls))
        for expected in [("WGDEVICE_A_IFNAME", "wg0"), ("WGDEVICE_A_LISTEN_PORT", 0),
                         ("NL80211_ATTR_IFNAME", "wlan0"), ("NL80211_ATTR_IFTYPE", "NL80211_IFTYPE_STATION"),
                         ("DEVLINK_ATTR_BUS_NAME", "pci")]:
            self.assertIn(expected, found)
