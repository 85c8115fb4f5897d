"""The static weft, alone in a root of its own, on another kernel or architecture."""

import shutil

from support import BUILD, Case

STATIC = BUILD / "static/weft"


class OneFile(Case):
    def test_it_is_small(self):
        self.assertLessEqual(STATIC.stat().st_size, 10_000_000)

    def test_the_main_job(self):
        shutil.copy(STATIC, self.dir / "trace")
        shutil.copy("/bin/busybox", self.dir)
        done = self.command("unshare", "--mount", "sh", "-ec", """
            mkdir proc sys; mount -t proc proc proc; mount -t sysfs sysfs sys
            chroot . /trace -a -e chdir /busybox sh -c 'cd /nowhere; true' """)
        self.assertRegex(done.stderr, r"busybox/\d+ chdir\(filename: /nowhere\) = -1 ENOENT")
