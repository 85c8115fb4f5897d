/* For a fuzzer that reaches libtraceevent, which leaks a token when it gives up on a format. */
#pragma once

const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:libtraceevent";
}
