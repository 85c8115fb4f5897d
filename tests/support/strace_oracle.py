"""Compares what `weft strace -f -o` writes with what strace does.

Nothing is masked by rule. strace runs before and after weft, and a word of a line is left out of
the comparison only if those runs disagree on it. Addresses are not random, so they are compared.
"""

import collections
import difflib
import re

from support.expectations import name_of, split_call

RESULT_COLUMN = 40
UNFINISHED = " <unfinished ...>"
SAME_ADDRESSES = ["setarch", "--addr-no-randomize"]

WORD = re.compile(r'"(?:\\.|[^"\\])*"|/\* \d{4}-\d\d-\d\dT\S* \*/|-?\w+|.')
NUMBER = re.compile(r"-?(?:0x[0-9a-f]+|\d+)")
CHILD = re.compile(r"(?:clone3?|v?fork)\(.* = (\d+)")

# `others` are the same call in further runs of strace. `ours` is None if weft has no such line.
Pair = collections.namedtuple("Pair", "task position theirs others ours")


def unpadded(line):
    """Padding depends on the width of masked words, so it is dropped where it is right."""
    before, after = line[:RESULT_COLUMN], line[RESULT_COLUMN:]
    return f"{before.rstrip()} {after}" if before.endswith("  ") and after[:2] == "= " else line


def parse(text):
    """Whole lines by task. A task is named by its descent: (0, 2) is the first's third child."""
    tasks = collections.defaultdict(list)
    for line in text.split("\n")[:-1]:
        tid, rest = unpadded(line).split(None, 1)
        own = tasks[tid]
        if rest.startswith("<... ") and own and own[-1].endswith(UNFINISHED):
            own[-1] = own[-1][:-len(UNFINISHED)] + rest.partition(" resumed>")[2]
        else:
            own.append(rest)
    named, waiting = {}, [((0,), tid) for tid in list(tasks)[:1]]
    while waiting:
        name, tid = waiting.pop()
        named[name] = tasks.pop(tid, [])
        children = [match[1] for match in map(CHILD.match, named[name]) if match]
        waiting += [((*name, index), child) for index, child in enumerate(children)]
    return named | {(index,): lines for index, lines in enumerate(tasks.values(), 1)}


def align(lines, others):
    """For each of `lines`, the position of the same call in `others`, or None."""
    names, other_names = list(map(name_of, lines)), list(map(name_of, others))
    if names == other_names:
        return list(range(len(lines)))
    # Calls are told apart by their paths too, or one extra call would shift a whole run.
    keys, other_keys = ([(name_of(line), *re.findall(r'"/[^"\d]*"', line)[:1]) for line in side]
                        for side in (lines, others))
    places = [None] * len(lines)
    matcher = difflib.SequenceMatcher(None, keys, other_keys, autojunk=False)
    for _, start, end, other_start, other_end in matcher.get_opcodes():
        for place, other in zip(range(start, end), range(other_start, other_end)):
            if names[place] == other_names[other]:
                places[place] = other
    return places


def pairs(theirs, other_runs, ours):
    """A Pair for each line of strace that all of its runs have, and each that only weft has."""
    for task in sorted(theirs.keys() | ours.keys()):
        lines, own = theirs.get(task, []), ours.get(task, [])
        runs = [run.get(task, []) for run in other_runs]
        places = [align(lines, run) for run in runs]
        own_places = align(lines, own)
        for position, line in enumerate(lines):
            if all(found[position] is not None for found in places):
                yield Pair(task, position, line,
                           [run[found[position]] for run, found in zip(runs, places)],
                           None if own_places[position] is None else own[own_places[position]])
        spare = set(range(len(own))) - set(own_places)
        for run in runs if spare else ():
            spare -= set(align(run, own))
        yield from (Pair(task, None, None, [], own[place]) for place in sorted(spare))


def shared_length(word_lists):
    return next((index for index, words in enumerate(zip(*word_lists)) if len(set(words)) > 1),
                min(map(len, word_lists)))


def kind_of(word):
    return "number" if NUMBER.fullmatch(word) else "string" if word[0] == '"' else "other"


def agrees(pair):
    if pair.theirs is None or pair.ours is None:
        return False
    if pair.ours == pair.theirs or pair.ours in pair.others:
        return True
    runs = [WORD.findall(line) for line in (pair.theirs, *pair.others)]
    ours = WORD.findall(pair.ours)
    if all(len(run) == len(runs[0]) for run in runs):
        return len(ours) == len(runs[0]) and all(
            word in words or len(set(words)) > 1 and kind_of(word) in map(kind_of, words)
            for word, *words in zip(ours, *runs))
    # The runs differ in shape: all between their first and last difference is masked.
    backwards = [words[::-1] for words in (*runs, ours)]
    return (shared_length([*runs, ours]) == shared_length(runs) and
            shared_length(backwards) == shared_length(backwards[:-1]))


def bare_arguments(pair):
    """How many arguments strace decodes, and how many of those weft leaves as a bare number."""
    if pair.theirs is None or pair.theirs.startswith(("---", "+++")):
        return 0, 0
    theirs = split_call(pair.theirs)[0]
    ours = split_call(pair.ours)[0] if pair.ours else []
    decoded = [place for place, argument in enumerate(theirs)
               if argument != "NULL" and not NUMBER.fullmatch(argument)]
    return len(decoded), sum(place < len(ours) and NUMBER.fullmatch(ours[place]) is not None
                             for place in decoded)


def describe(pair, width=1500):
    """Both lines, from a little before where they part if they are long."""
    theirs, ours = pair.theirs or "no such line", pair.ours or "no such line"
    # What differs between runs of strace is not where they part.
    words = [WORD.findall(line) for line in (theirs, ours, *pair.others)]
    place = next((place for place, (word, own, *others) in enumerate(zip(*words))
                  if word != own and all(word == other for other in others)), 0)
    start, own_start = (len("".join(side[:max(place - 20, 0)])) if len(theirs) > width else 0
                        for side in words[:2])
    lead = f"{name_of(theirs)}( ... " if start else ""
    return (f"  strace {lead}{theirs[start:start + width]}\n"
            f"    weft {lead}{ours[own_start:own_start + width]}")
