/* What --inject did to a call: flags of both its enter and its exit, which recordings store. */
#pragma once

enum {
    INJECTED_ERROR = 0x100,  /* the call did not run, and its result is made up */
    INJECTED_RETVAL = 0x200, /* the same, though the result is meant as a success */
    INJECTED_POKE = 0x400,   /* memory that an argument points to was overwritten */
    INJECTED_DELAY = 0x800,
    INJECTED_SIGNAL = 0x1000,

    INJECTED_RESULT = INJECTED_ERROR | INJECTED_RETVAL,
    INJECTED_ANY = INJECTED_RESULT | INJECTED_POKE | INJECTED_DELAY | INJECTED_SIGNAL,
};
