"""Runs the commands that the manual gives, as it gives them."""

import os
import re
import shutil

from support import ROOT, WEFT, Case, program


def examples(page):
    """The command lines under a man page's EXAMPLES."""
    text = (ROOT / "man" / page).read_text().split(".SH EXAMPLES")[1].split("\n.SH")[0]
    for roff, plain in ("\\&", ""), ("\\-", "-"), ("\\(aq", "'"), ("\\(dq", '"'), ("\\e\n", ""):
        text = text.replace(roff, plain)
    return re.findall(r"^(?:\.B |\$ )?(?:sudo )?((?:trace|weft|ln) .*)", text, re.M)


class ManualCase(Case):
    """The folder has what examples take for granted: ./app, a Makefile that runs it, and ~/bin."""

    def setUp(self):
        super().setUp()
        shutil.copy(program("probed_socket"), self.dir / "app")
        (self.dir / "Makefile").write_text("all:\n\t@./app\n")
        (self.dir / "bin").mkdir()

    def shell(self, line, under=()):
        """What it prints. That goes to a file, since weft hides a pipe's reader from a trace."""
        with open(self.dir / ".printed", "w+", errors="replace") as printed:
            self.command(*under, "bash", "-o", "pipefail", "-c", line, status=None,
                         stdout=printed, stderr=printed,
                         env={"PATH": f"{WEFT.parent}:{os.environ['PATH']}", "HOME": str(self.dir)})
            printed.seek(0)
            return printed.read()

    def check_examples(self, page, answers, stand_ins=(), under=()):
        """Each example prints its answer. Stand-ins replace words that cannot run as they are."""
        for line, answer in zip(examples(page), answers, strict=True):
            for words, stand_in in stand_ins:
                line = line.replace(words, stand_in)
            with self.subTest(line):
                self.assertRegex(self.shell(line, under), answer)
