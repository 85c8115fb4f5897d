"""Each of the README's questions prints the lines that it shows, but for their numbers."""

import os
import re
import unittest

from support import OWN_NAMESPACE, ROOT, TRACE, Case, needs_root

FILES = {
    "conf/app.ini": "",
    "state": "",
    "app": "#!/bin/sh\nsetpriv --reuid www-data cat /srv/conf/app.ini 2>/dev/null; true",
    "backup": "#!/bin/sh\nmkfifo held; flock lock sh -c 'echo >held\n"
              "until grep -qe \"->\" /proc/locks; do sleep 0.05; done; sleep 0.3' &\n"
              "read _ <held; flock lock true; wait",
    "app.py": "import os\ndef load():\n    os.close(fd := os.open('/srv/state', os.O_RDONLY))\n"
              "    try: os.read(fd, 64)\n    except OSError: pass\nload()",
    "start": "#!/bin/sh\nmkdir -p cache\n./wait-for-db\n:",
    "wait-for-db": "#!/bin/sh\nsleep 1\n:",
}


def without_numbers(text):
    """A number goes with its unit, and with the spaces that align it."""
    return re.sub(r" *\b(0x[0-9a-f]+|\d[\d.]*( ?[nµum]?s)?)\b", " N", text)


@needs_root
@unittest.skipUnless(os.path.exists("/usr/bin/python3.11"), "shows the frames of Debian 12's Python")
class Questions(Case):
    def test_each_prints_what_is_shown(self):
        self.dir.chmod(0o755)
        (self.dir / "conf").mkdir(0o700)
        for name, text in FILES.items():
            (self.dir / name).write_text(text + "\n")
            (self.dir / name).chmod(0o755)
        questions = re.findall(r"^```console\n\$ (.*)\n((?:.*\n)*?)```", (ROOT / "README.md").read_text(), re.M)
        self.assertEqual(len(questions), 5)
        for line, shown in questions:
            with self.subTest(line):
                line += " -a python3 app.py" * (" -P " in line)
                self.command(*OWN_NAMESPACE, "sh", "-c", f"mount -B . /srv; cd /srv; {line} 2>printed",
                             env={"PATH": f"{TRACE.parent}:/usr/bin:/usr/sbin"})
                printed = (self.dir / "printed").read_text()
                self.assertEqual(without_numbers(printed), without_numbers(shown), printed)
