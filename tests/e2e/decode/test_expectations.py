"""The check of the perf backend's lines can fail."""

import unittest

from support.expectations import fits_without_memory

EXPECTED = 'openat(dfd: 4</tmp>, filename: "a", flags: CREAT, mode: IRWXU) = 3'


class WithoutMemory(unittest.TestCase):
    def test_only_memory_and_names_may_be_missing(self):
        line = "openat(dfd: 4, filename: 0x7000, flags: CREAT, mode: IRWXU) = 3"
        self.assertTrue(fits_without_memory(EXPECTED, line))
        for right, wrong in [(line, "openat() = 3"), ("filename: 0x7000, ", ""), ("CREAT", "0x40"),
                             ("dfd: 4", "dfd: 5"), ("0x7000", "{}"), ("= 3", "= 4"),
                             ("IRWXU", "IRWXU, more: 0x1"),
                             ("flags: CREAT, mode: IRWXU", "mode: IRWXU, flags: CREAT")]:
            with self.subTest(wrong):
                self.assertFalse(fits_without_memory(EXPECTED, line.replace(right, wrong)))
