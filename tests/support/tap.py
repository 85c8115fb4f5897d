"""Runs test modules, and reports each test as one line of TAP."""

import os
import re
import sys
import time
import unittest


class Result(unittest.TestResult):
    def startTest(self, test):
        super().startTest(test)
        self.began = time.monotonic()

    def addSuccess(self, test):
        print(f"ok - {test.id()} ({time.monotonic() - self.began:.1f} s)", flush=True)

    def addSkip(self, test, reason):
        print(f"ok - {test.id()} # SKIP {reason}", flush=True)

    def addFailure(self, test, err):
        details = self._exc_info_to_string(err, test)[-6000:].replace("\n", "\n# ")
        print(f"not ok - {test.id()}\n# {details}", flush=True)

    addError = addFailure

    def addSubTest(self, test, subtest, err):
        if err:
            self.addFailure(subtest, err)


def flattened(suite):
    for test in suite:
        yield from flattened(test) if isinstance(test, unittest.TestSuite) else [test]


def main():
    """A guest that was booted again goes on after the results that it already has."""
    with open(os.environ.get("WEFT_RESULTS_SO_FAR", os.devnull), errors="replace") as results:
        done = set(re.findall(r"^(?:not )?ok - (\S+)", results.read(), re.M))
    tests = flattened(unittest.defaultTestLoader.loadTestsFromNames(sys.argv[1:]))
    unittest.TestSuite(test for test in tests if test.id() not in done).run(Result())


if __name__ == "__main__":
    main()
