"""The commands of docs/recipes.md."""

import re
import shlex

from support import ROOT


def recipes(on_cgroups):
    """Each as its words after `trace`. Those that need a cgroup run in a guest.

    --why=deep slows the whole machine, so its recipe is left to guest.test_why_deep.
    """
    lines = re.findall(r"^trace (?!--why=deep)(.*)$", (ROOT / "docs/recipes.md").read_text(), re.M)
    commands = [shlex.split(line, comments=True) for line in lines]
    return [words for words in commands if (words[0] in ("-G", "--container")) == on_cgroups]
