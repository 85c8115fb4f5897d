"""The differences from strace that tests/differential/known.ini allows."""

import collections
import configparser
import re

import support


class Known:
    def __init__(self):
        parser = configparser.ConfigParser(interpolation=None)
        parser.read(support.ROOT / "tests/differential/known.ini")
        self.used = collections.Counter()
        self.rules = [(name, *(re.compile(parser[name].get(key, otherwise).replace("\n", ""), re.S)
                               for key, otherwise in (("calls", ""), ("options", ""), ("strace", ""),
                                                      ("weft", ""), ("ignore", ".+"))))
                      for name in parser.sections() if parser[name]["reason"]]

    def remainder(self, mode, theirs, ours):
        """Both lines without the parts that may differ."""
        whole = theirs, ours
        for name, calls, options, in_theirs, in_ours, ignored in self.rules:
            if (theirs != ours and calls.match(whole[1]) and options.search(mode) and
                    in_theirs.search(whole[0]) and in_ours.search(whole[1])):
                theirs, ours = ignored.sub("", theirs), ignored.sub("", ours)
                self.used[name] += theirs == ours
        return theirs, ours

    def explains(self, options, theirs, ours):
        return None not in (theirs, ours) and len(set(self.remainder(" ".join(options), theirs, ours))) == 1
