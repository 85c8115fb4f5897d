"""The commands of docs/recipes.md."""

import re
import shlex

from support import ROOT


def commands():
    lines = re.findall(r"^trace (?!--why=deep)(.*)$", (ROOT / "docs/recipes.md").read_text(), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def recipe_for(runtime):
    """The words after `trace` of the one recipe that starts this program."""
    (words,) = [words for words in commands() if runtime in words]
    return words


def recipes(on_cgroups):
    """Each as its words after `trace`. Those that need a cgroup run in a guest.

    --why=deep slows the whole machine, so its recipe is left to guest.test_why_deep. Those of
    other languages are left to e2e.debuginfo.
    """
    return [words for words in commands() if bool({"-G", "--container"} & set(words)) == on_cgroups
            and not {"python3", "node", "java"} & set(words)]
