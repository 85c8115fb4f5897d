"""The static weft, and its image."""

import hashlib
import json
import os
import shutil
import subprocess
import tarfile
import unittest

from support import BUILD, IS_STATIC, OWN_NAMESPACE, ROOT, WEFT, Case, needs_root, program

STATIC = (BUILD if IS_STATIC else BUILD / "static") / "weft"


@unittest.skipUnless(os.path.exists("/etc/debian_version"), "needs Debian's static libraries")
class Static(Case):
    @classmethod
    def setUpClass(cls):
        subprocess.run(["make", "-sC", ROOT, f"BUILD={os.path.relpath(STATIC.parents[1], ROOT)}", "image"],
                       check=True, stdout=subprocess.DEVNULL, env={"PATH": os.environ["PATH"]})

    def test_it_is_one_small_file_with_its_notices(self):
        self.assertLessEqual(STATIC.stat().st_size, 10_000_000)
        self.assertNotIn("INTERP", self.command("readelf", "--segments", STATIC).stdout)
        notices = self.command(STATIC, "version", "--licenses").stdout
        for part in "weft", "libc6", "libbpf", "libdw", "libzstd", "LGPL-2.1":
            self.assertIn(f"======== {part}\n", notices)

    @needs_root
    def test_the_main_job_in_an_empty_root(self):
        (self.dir / "proc").mkdir()
        shutil.copy(STATIC, self.dir / "trace")
        shutil.copy("/bin/busybox", self.dir)
        for mounts in "mount -t proc proc proc; mkdir -p sys; mount -t sysfs sysfs sys", ":":
            with self.subTest(mounts):
                done = self.command(*OWN_NAMESPACE, "sh", "-ec",
                                    f"{mounts}; chroot . /trace -e chdir /busybox sh -c 'cd /nowhere; true'")
                self.assertRegex(done.stderr, r"chdir\(filename: /nowhere\) = -1 ENOENT")

    @needs_root
    def test_it_says_what_it_cannot_do(self):
        self.assertIn("a static weft reads only /etc/passwd",
                      self.command(STATIC, "trace", "-u", "only-in-ldap", "true", status=125).stderr)
        self.assertIn("a static weft reads only /etc/passwd",
                      self.command(STATIC, "strace", "-u", "only-in-ldap", "true", status=1).stderr)
        self.command("strip", "-o", "bare", program("probed"))
        done = self.command(STATIC, "probe", "-x", "bare", "--line", "main", status=None,
                            env={"DEBUGINFOD_URLS": f"file://{self.dir}"})
        self.assertIn("which a static weft cannot load", done.stderr)

    def test_each_part_of_the_image_has_its_digest(self):
        with tarfile.open(STATIC.parent / "weft-image.tar") as image:
            image.extractall(self.dir)

        def blob(descriptor):
            path = self.dir / "blobs" / descriptor["digest"].replace(":", "/")
            self.assertEqual((hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_size),
                             (path.name, descriptor["size"]))
            return path

        [entry] = json.loads((self.dir / "index.json").read_text())["manifests"]
        manifest = json.loads(blob(entry).read_text())
        [entrypoint] = json.loads(blob(manifest["config"]).read_text())["config"]["Entrypoint"]
        with tarfile.open(blob(manifest["layers"][0])) as layer:
            self.assertEqual(layer.extractfile(entrypoint[1:]).read(), STATIC.read_bytes())
        name = entry["annotations"]["org.opencontainers.image.ref.name"]
        self.assertEqual(name, "localhost/weft:" + self.command(WEFT, "version").stdout.split()[-1])
        self.assertIn(name, (ROOT / "docs/containers.md").read_text())
