/* Finds a call's paths and what it does with them, and follows a program to its interpreter. */
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/affix.h"
#include "base/alloc.h"
#include "base/file.h"
#include "why/lookup.h"

enum {
    MAX_INTERPRETERS = 5,
    SCRIPT_LINE_SIZE = 256,
};

/* Each gives a path for the caller to free; or NULL. */

static char *interpreter_of_script(int fd)
{
    char line[SCRIPT_LINE_SIZE + 1] = "";

    if (pread(fd, line, SCRIPT_LINE_SIZE, 0) <= 0 || !starts_with(line, "#!"))
        return NULL;

    const char *start = line + 2 + strspn(line + 2, " \t");

    return xstrndup(start, strcspn(start, " \t\n"));
}

static char *interpreter_of_elf(int fd)
{
    Elf *elf = elf_version(EV_CURRENT) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    char *path = NULL;
    GElf_Phdr segment;

    for (int i = 0; elf && !path && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_INTERP || segment.p_filesz > PATH_MAX)
            continue;
        path = xcalloc(1, segment.p_filesz + 1);
        if (pread(fd, path, segment.p_filesz, (off_t)segment.p_offset) < 0)
            path[0] = '\0';
    }
    elf_end(elf);
    return path;
}

/* `at` is a program that may be run. */
static int check_interpreters(struct lookup *lookup)
{
    int result = 0;

    for (int depth = 0; !result && depth < MAX_INTERPRETERS; depth++) {
        char link[32];

        snprintf(link, sizeof(link), "/proc/self/fd/%d", lookup->at.fd);

        AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, link);

        if (fd < 0)
            return LOOKUP_UNKNOWN;

        char *of_script = interpreter_of_script(fd);
        AUTO_FREE char *path = of_script ?: interpreter_of_elf(fd);

        if (!path || !*path)
            break;
        inquiry_note(lookup->inquiry, NOTE_INTERPRETER, lookup_source(lookup), NO_NUMBERS,
                     TEXTS(lookup_name(lookup), path, of_script ? "script" : "ELF program"));
        result = lookup_use(lookup, AT_FDCWD, path, USES_PROGRAM | USES_SEARCH);
    }
    return result;
}

static unsigned uses_of_open(struct inquiry *inquiry)
{
    if (inquiry_has_constant(inquiry, "O_PATH"))
        return 0;

    unsigned uses = inquiry_has_constant(inquiry, "O_RDONLY")   ? USES_READ
                    : inquiry_has_constant(inquiry, "O_WRONLY") ? USES_WRITE
                                                                : USES_READ | USES_WRITE;

    if (inquiry_has_constant(inquiry, "O_TMPFILE"))
        return USES_DIRECTORY | USES_WRITE | USES_SEARCH;
    if (inquiry_has_constant(inquiry, "O_CREAT"))
        uses |= USES_CREATE | (inquiry_has_constant(inquiry, "O_EXCL") ? USES_EXCLUSIVE : 0);
    return uses | (inquiry_has_constant(inquiry, "O_TRUNC") ? USES_WRITE : 0);
}

/* Adds to what a description says of a path that which the call's flags say. */
static unsigned uses_of(struct inquiry *inquiry, unsigned uses)
{
    static const struct {
        const char *flag;
        unsigned uses;
    } flags[] = {
        {"O_NOFOLLOW", USES_NOFOLLOW},
        {"AT_SYMLINK_NOFOLLOW", USES_NOFOLLOW},
        {"O_DIRECTORY", USES_DIRECTORY},
        {"AT_REMOVEDIR", USES_DIRECTORY},
    };

    if (operation_has_role(inquiry->call, ROLE_EXECUTES))
        uses = USES_PROGRAM | USES_SEARCH;
    else if (!uses && operation_has_role(inquiry->call, ROLE_OPENS_PATH))
        uses = uses_of_open(inquiry);
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
        uses |= inquiry_has_constant(inquiry, flags[i].flag) ? flags[i].uses : 0;
    return uses;
}

/* Keeps the notes only if they tell of the call's own errno. */
static enum path_finding try_path(struct lookup *lookup, int32_t fd, const char *path,
                                  unsigned uses)
{
    struct inquiry *inquiry = lookup->inquiry;
    size_t mark = inquiry_mark(inquiry);
    int result = lookup_use(lookup, fd, path, uses);

    if (!result && uses & USES_PROGRAM)
        result = check_interpreters(lookup);
    if (result == inquiry->error)
        return PATH_EXPLAINED;
    inquiry_take_back(inquiry, mark);
    return result ? PATH_UNKNOWN : PATH_IS_FINE;
}

/* For the caller to free; or NULL. */
static char *captured_path(const struct inquiry *inquiry, uint64_t address)
{
    const struct record *records[] = {&inquiry->call->enter->header, &inquiry->call->exit->header};

    for (size_t i = 0; i < ARRAY_SIZE(records); i++)
        FOR_EACH_CHUNK(chunk, records[i])
            if (chunk->kind == CHUNK_STRING && chunk->address == address &&
                chunk->status == CHUNK_COMPLETE)
                return xstrndup(chunk_data(chunk), chunk->length);
    return NULL;
}

static enum path_finding try_argument(struct lookup *lookup, unsigned place, unsigned uses)
{
    struct inquiry *inquiry = lookup->inquiry;
    const struct caller *caller = inquiry->caller;
    const uint64_t *args = inquiry->call->enter->args;
    int8_t directory = inquiry->call->syscall->directories[place];
    AUTO_FREE char *path = captured_path(inquiry, args[place]);
    enum path_finding finding = PATH_UNKNOWN;

    if (uses & USES_AS_ASKED) {
        uses |= args[place + 1] & (R_OK | W_OK | X_OK);
        if (!inquiry_has_constant(inquiry, "AT_EACCESS"))
            lookup->as =
                (struct credentials){caller->uid, caller->gid, caller->uid ? 0 : caller->permitted};
    }
    if (!path && args[place])
        inquiry_admit(inquiry, BLIND_TO_PATHS);
    if (path && uses & USES_DEVICE && (path[0] != '/' || path[1] == '/'))
        finding = PATH_IS_FINE;
    else if (path && (*path || inquiry_has_constant(inquiry, "AT_EMPTY_PATH")))
        finding = try_path(lookup, directory < 0 ? AT_FDCWD : (int32_t)args[directory], path,
                           uses_of(inquiry, uses));
    return finding;
}

static enum path_finding try_arguments(struct lookup *lookup)
{
    const struct syscall *syscall = lookup->inquiry->call->syscall;
    enum path_finding finding = PATH_IS_FINE;
    unsigned places[ARRAY_SIZE(syscall->path_uses)], count = 0;

    for (unsigned place = 0; place < SYSCALL_ARGS && count < ARRAY_SIZE(places); place++)
        if (syscall->path_arguments >> place & 1 && syscall->directories[place] != NOT_LOOKED_UP)
            places[count++] = place;
    /* The kernel walks to both names before it checks what may be done with either. */
    if (count == 2 && syscall->roles & ROLE_LINKS && lookup->inquiry->error == EACCES)
        for (unsigned i = 0; i < count; i++)
            if (try_argument(lookup, places[i], USES_NOFOLLOW) == PATH_EXPLAINED)
                return PATH_EXPLAINED;
    for (unsigned i = 0; i < count && finding != PATH_EXPLAINED; i++) {
        unsigned which = syscall->path_uses[0] & USES_DEVICE ? count - 1 - i : i;
        enum path_finding found = try_argument(lookup, places[which], syscall->path_uses[which]);

        finding = found == PATH_IS_FINE ? finding : found;
    }
    return count ? finding : PATH_UNKNOWN;
}

enum path_finding explain_paths(struct inquiry *inquiry)
{
    const struct syscall *syscall = inquiry->call->syscall;

    if (!syscall)
        return PATH_UNKNOWN;

    bool has_arguments = syscall->path_arguments;
    const struct value *address = has_arguments ? NULL : inquiry_value(inquiry, "sun_path");
    enum path_finding finding = PATH_UNKNOWN;
    struct lookup lookup;

    if (!has_arguments && !(address && address->count && address->bytes[0] &&
                            !operation_has_role(inquiry->call, ROLE_MULTIPLEXES)))
        return PATH_UNKNOWN;
    if (!inquiry->caller)
        return inquiry_admit(inquiry, BLIND_TO_TASK), PATH_UNKNOWN;
    if (lookup_begin(&lookup, inquiry) && !inquiry_has_constant(inquiry, "RESOLVE_IN_ROOT")) {
        AUTO_FREE char *path =
            address ? xstrndup((const char *)address->bytes, address->count) : NULL;

        finding = path ? try_path(&lookup, AT_FDCWD, path, syscall->path_uses[0] ?: USES_WRITE)
                       : try_arguments(&lookup);
    }
    lookup_end(&lookup);
    return finding;
}
