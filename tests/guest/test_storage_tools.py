"""losetup, dmsetup and btrfs on real devices, under strace and under weft."""

import os
import unittest

import support
from support import strace_oracle, thorough

SETUP = """
while read -r module; do insmod "$0/$module"; done <"$0/order"
truncate -s 128M disk; mkdir volume
"""
PROGRAMS = """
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


@thorough
class Storage(support.Case):
    @unittest.skipUnless(os.environ.get("STORAGE_MODULES"), "needs the kernel's modules")
    @support.needs_newest_strace
    def test_as_strace(self):
        self.command("sh", "-ec", SETUP, os.environ["STORAGE_MODULES"], env=ENVIRONMENT)
        run = strace_oracle.trace_with_both(self, [support.NEWEST_STRACE], ["-v", "-e", "ioctl,openat"],
                                            "sh", "-ec", PROGRAMS, cwd=self.dir, env=ENVIRONMENT)
        self.assertEqual(run.status, 0, run.stderr)
        pairs = [pair for task in run.tasks for pair in task]
        for request in ("LOOP_CONFIGURE", "DM_TABLE_LOAD", "BTRFS_IOC_TREE_SEARCH"):
            self.assertTrue(any(request in (pair.ours or "") for pair in pairs), request)
        strace_oracle.assert_alike(self, pairs, ["-v"])
