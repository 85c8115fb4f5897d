"""The programs on the scheduler find an interrupt by what differs between releases."""

import support
from support.slow_calls import SlowCalls


class Slow(SlowCalls, support.Case):
    pass
