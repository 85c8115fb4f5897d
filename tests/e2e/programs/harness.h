/*
 * For the programs named calls_FAMILY.c, which make real syscalls and say what line each must give:
 *
 *     int main(void)
 *     {
 *         begin_calls();
 *         CALL(mkdirat, AT_FDCWD, "./new", 0700);
 *         EXPECT("mkdirat(dfd: CWD, pathname: ./new, mode: IRWXU)");
 *         long fd = CALL(eventfd2, 1, 0);
 *         EXPECT("eventfd2(count: 1) = %ld<*>", fd);
 *         return end_calls();
 *     }
 *
 * test_calls.py finds each such program, and runs it as 64 and 32 bit in an empty folder:
 *
 * - On each backend, where every EXPECT must hold. Under ptrace the user is an ordinary one, so put
 *   calls that need root under `if (is_root())`, or start with begin_calls_as_root(). Under perf,
 *   memory and descriptor names may be missing.
 * - Under strace and `weft strace` at once, plain, with -v and with -y, where all lines from
 *   begin_calls() to end_calls() must be equal. So a call needs no EXPECT to be tested. A 32-bit
 *   line may be that of Debian's strace instead, since the newest is built without 32-bit structs.
 *
 * To run one family, or one of its tests (bpf_64, ptrace_32, strace_v_64, ...):
 *
 *     make all build/tests/programs{,32}/calls_file && tests/run
 * e2e.decode.test_calls.file[.test_bpf_64]
 *
 * Threads and forked children may use all of this. Nothing is printed before end_calls().
 */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BITS (__SIZEOF_LONG__ * 8)
#define BY_BITS(for_64, for_32) (BITS == 64 ? (for_64) : (for_32))

/* A raw syscall with up to six arguments; the rest are zero. Gives the result or -errno. */
#define CALL(name, ...) CALL_NUMBER(SYS_##name, ##__VA_ARGS__)
#define CALL_NUMBER(...) HARNESS_CALL(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* A 64-bit argument, which takes two places in a 32-bit call. */
#if BITS == 64
#define WIDE(number) (number)
#else
#define WIDE(number) (uint32_t)(number), (uint32_t)((uint64_t)(number) >> 32)
#endif

/*
 * The line, from the name on, of this task's latest call of that name; or of its latest signal, if
 * it starts with "---". Takes printf's format, in which <*> stands for anything. A line that ends
 * with its arguments gets " = " and result() added.
 */
#define EXPECT(...) harness_note("last", __LINE__, __VA_ARGS__)

/* The same for the task's next line of that name, for a call that does not return. Adds nothing. */
#define EXPECT_NEXT(...) harness_note("next", __LINE__, __VA_ARGS__)

/* The task's latest call must have another line than strace's: always, or with "-v" or "-y". */
#define STRACE_DIFFERS(why) STRACE_DIFFERS_WITH("", why)
#define STRACE_DIFFERS_WITH(option, why) harness_note("differs", __LINE__, "%s:%s", option, why)

/* For the setting up: gives the value, and ends the program if that is negative. */
#define MUST(value) harness_must((long)(value), #value, __LINE__)

/* Never mapped. */
#define BAD_ADDRESS ((void *)0xbad)

enum {
    HARNESS_MARK = 2000000000, /* close() of this and up ties notes to their place in the trace */
    HARNESS_NOTES = 8192,
    HARNESS_NOTE_SIZE = 8192,
    HARNESS_NEEDS_ROOT = 77,
};

struct harness_notes {
    int count;
    char texts[HARNESS_NOTES][HARNESS_NOTE_SIZE];
};

/* NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables) */
static struct harness_notes *harness_notes;
static __thread long last_result; /* of this thread's latest CALL */
/* NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables) */

#define HARNESS_CALL(number, a, b, c, d, e, f, ...) \
    harness_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long harness_call(long number, long a, long b, long c, long d, long e, long f)
{
    long value = syscall(number, a, b, c, d, e, f);

    return last_result = value == -1 ? -errno : value;
}

static inline bool failed(void)
{
    return last_result < 0 && last_result >= -4095;
}

/* The latest CALL's result as a line spells it: "3", "-1 ENOENT (No such file or directory)". */
static inline const char *result(void)
{
    static __thread char text[128];

    if (failed())
        snprintf(text, sizeof(text), "-1 %s (%s)", strerrorname_np((int)-last_result),
                 strerrordesc_np((int)-last_result));
    else
        snprintf(text, sizeof(text), "%lu", last_result);
    return text;
}

static inline long harness_must(long value, const char *expression, int line)
{
    if (value < 0 && value >= -4095) {
        fprintf(stderr, "line %d: %s: %s\n", line, expression, strerror(errno));
        exit(1);
    }
    return value;
}

static inline bool is_root(void)
{
    return geteuid() == 0;
}

/* Zeroed memory whose last byte is followed by a page that cannot be read. */
static inline void *at_page_end(size_t size)
{
    size_t page = (size_t)getpagesize(), room = (size + page - 1) / page * page;
    char *start = mmap(NULL, room + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    MUST(mprotect(start, room, PROT_READ | PROT_WRITE));
    return memset(start + room - size, 0, size);
}

static inline void *copy_at_page_end(const void *bytes, size_t size)
{
    return memcpy(at_page_end(size), bytes, size);
}

#define NEW_AT_PAGE_END(type) ((type *)at_page_end(sizeof(type)))

__attribute__((format(printf, 3, 4))) static inline void harness_note(const char *kind, int line,
                                                                      const char *format, ...)
{
    int index = __atomic_fetch_add(&harness_notes->count, 1, __ATOMIC_RELAXED), saved = errno;
    va_list arguments;

    if (index >= HARNESS_NOTES)
        abort();

    char *text = harness_notes->texts[index];
    int length = snprintf(text, HARNESS_NOTE_SIZE, "%s\t%d\t%s\t", kind, line, result());

    va_start(arguments, format);
    vsnprintf(text + length, HARNESS_NOTE_SIZE - length, format, arguments);
    va_end(arguments);
    syscall(SYS_close, HARNESS_MARK + index);
    errno = saved;
}

static inline void begin_calls(void)
{
    harness_notes = mmap(NULL, sizeof(*harness_notes), PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    MUST(harness_notes);
    harness_note("begin", 0, "-");
}

static inline void begin_calls_as_root(void)
{
    if (!is_root())
        exit(HARNESS_NEEDS_ROOT);
    begin_calls();
}

/* Gives the status for main() to return. */
static inline int end_calls(void)
{
    harness_note("end", 0, "-");
    for (int i = 0; i < harness_notes->count; i++)
        puts(harness_notes->texts[i]);
    return fflush(stdout) != 0;
}
