"""The tree is as docs/architecture.md says."""

import re
import unittest

from support import ROOT


class Layout(unittest.TestCase):
    def test_includes_point_one_way(self):
        layers = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
        self.assertEqual(set(layers), {path.name for path in (ROOT / "src").iterdir() if path.is_dir()})
        upward = [f"{path.relative_to(ROOT)} includes {used}/"
                  for place, layer in enumerate(layers) for top in ("src", "include")
                  for path in (ROOT / top / layer).rglob("*.[ch]")
                  for used in re.findall(r'^#include "(\w+)/', path.read_text(), re.M)
                  if used in layers[place + 1:]]
        self.assertEqual(upward, [])
