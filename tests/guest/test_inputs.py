"""Untouched, overwritten and huge inputs on the guests' kernels."""

import support
from support.hard_inputs import HardInputs


class Command(HardInputs, support.Case):
    pass
