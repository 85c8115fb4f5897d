"""Recordings made on arm64 read here as they did there."""

import os
import pathlib

from support import Case
from support.stacks import PATH, names

FOLDER = pathlib.Path(os.environ["ARM64_RECORDINGS"])
REPLAYS = {
    "default": "trace -o - -i calls",
    "strace": "trace -o - --format strace -i calls",
    "summary": "trace -o - -s -i calls",
    "stacks": "trace -o - -i stacks",
    "arm32": "trace -o - -i arm32",
    "script": "script -i events",
    "aux": "trace -o - -i aux",
}


def replay(case, folder, words):
    return case.weft(*words.split(), cwd=folder).stdout


class Replay(Case):
    def test_the_text_is_the_same(self):
        for name, words in REPLAYS.items():
            with self.subTest(words):
                there = (FOLDER / f"{name}.txt").read_text()
                self.assertTrue(there)
                self.assertEqual(replay(self, FOLDER, words), there)

    def test_calls_are_read_by_the_tables_of_aarch64(self):
        lines = self.trace_json("-i", FOLDER / "calls", "-e", "getppid,write")
        self.assertEqual([(line["name"], line["abi"]) for line in lines],
                         [("getppid", "aarch64")] * 4 + [("write", "aarch64")])
        self.assertEqual(lines[-1]["ret"], 200000)

    def test_32_bit_calls_are_selected_by_name(self):
        lines = self.trace_json("-i", FOLDER / "arm32", "-e", "getppid,write")
        self.assertEqual([line["name"] for line in lines], ["getppid"])

    def test_stack(self):
        [line] = self.trace_json("-i", FOLDER / "stacks")
        self.assertEqual(names(line), [*PATH, "main"])
