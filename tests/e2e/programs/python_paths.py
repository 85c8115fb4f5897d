"""Calls getppid() along many paths. Before each call, prints Python's own account of the stack."""

import os
import sys
import traceback


def account(frame):
    found = [(one.f_code.co_qualname, one.f_code.co_filename, line)
             for one, line in traceback.walk_stack(frame)]
    os.write(1, ascii(found).encode() + b"\n")


def mark(*_):
    return account(sys._getframe()) or os.getppid()


class Shape:
    def __init__(self):
        self.value = (1 +
                      mark() +
                      2)

    @property
    def area(self):
        return sorted([1], key=mark)


class Doomed:
    def __del__(self):
        mark()


def numbers():
    yield 1
    yield mark()


def recurse(depth):
    return recurse(depth - 1) if depth else mark()


def größe():
    return 名前()


def 名前():
    return mark()


def plain():
    mark()
    for _ in range(12):  # until the calls are specialised
        Shape()
    _ = Shape().area, list(numbers()), recurse(60), größe()
    (lambda: Doomed() and None)()
    try:
        raise KeyError
    except KeyError:
        mark()
    # Each code object takes the place in memory of the one before.
    for number in range(10, 40):
        names = {"mark": mark}
        exec(compile("\n" * (number % 7) + f"def f{number}(): mark()\nf{number}()",
                     f"made{number}.py", "exec"), names)
        names.clear()
    exec(compile("x = 1\n" * 3000 + "mark()", "🐍/\udcff.py", "exec"))


def concurrent():
    import asyncio
    import threading

    async def inner():
        await asyncio.sleep(0)
        mark()

    async def outer():
        await asyncio.gather(inner(), inner())
        await inner()

    for _ in range(3):
        thread = threading.Thread(target=Shape)
        thread.start()
        thread.join()
    asyncio.run(outer())
    if os.fork() == 0:
        mark()
        os._exit(0)
    os.wait()


def blocked():
    account(sys._getframe()) or os.read(0, 1)
    mark()


def busy():
    account(sys._getframe()) or sum(iter(int, 1))


def pause():
    account(sys._getframe()) or sum(range(5_000_000))


def crash():
    account(sys._getframe()) or os.abort()


for name in sys.argv[1:]:
    globals()[name]()
