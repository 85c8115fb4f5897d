/* One search for a debug file: tries candidates until one matches, and remembers near misses. */
#pragma once

#include "debuginfo/locate.h"

#define DEBUG_DIR "/usr/lib/debug"

struct debug_lookup {
    const struct debug_search *search; /* or NULL */
    const char *what;                  /* for messages */
    struct build_id id;
    bool has_checksum; /* from .gnu_debuglink; decides only without a build id */
    uint32_t checksum;
    bool for_kernel; /* the file must have DWARF, and is mapped */

    struct elf_file *found;
    struct error refusal; /* its code is 0 until a file of another build turns up */
};

/* Each does nothing once a file is found. */
void debug_lookup_try(struct debug_lookup *lookup, const char *path_format, ...) PRINTF_LIKE(2);
void debug_lookup_try_build_id(struct debug_lookup *lookup);

/* Asks debuginfod as the last resort, and gives the outcome. */
struct elf_file *debug_lookup_finish(struct debug_lookup *lookup, struct error *error);

/* The path of the file in debuginfod's cache, for the caller to free; or NULL. */
char *debuginfod_fetch(const struct build_id *id, const char *what);

/* The directory of a file, with links resolved where that is possible, for the caller to free. */
char *debug_dir_of(const char *path, const struct debug_search *search);

/* libdw 0.188 reads past a string section without a final NUL. Call this once it is expanded. */
bool debuginfo_has_unterminated_strings(const struct elf_file *file);
