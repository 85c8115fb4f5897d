/* Finds the tables that Go's runtime keeps for its own stack traces. Stripping leaves them. */
#pragma once

#include "debuginfo/elf_file.h"

/* A part of .gopclntab, from its start to the end of the whole. A NUL follows that. */
struct go_part {
    const uint8_t *bytes;
    size_t size;
};

struct go_table {
    const struct elf_file *file;
    uint8_t *bytes;
    size_t size;
    bool is_before_1_20;
    uint8_t quantum; /* the unit of distances in code */
    uint32_t function_count;
    struct go_part names, units, files, values, functions;
    uint64_t text; /* what functions' entries count from */
    /* One of these is what the offsets of inline trees count from. Which depends on the version. */
    uint64_t data_bases[12];
};

/* False unless the file has such tables, from Go 1.18 on. Free `bytes` afterwards. */
bool go_table_read(struct go_table *table, const struct elf_file *file);

/* All ones if the word is not within the part. */
uint32_t go_part_word(struct go_part part, uint64_t offset);
