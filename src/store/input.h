/* Reads the records of a perf.data file or pipe in turn, through a buffer of fixed size. */
#pragma once

#include "base/error.h"
#include "store/layout.h"

struct input {
    int fd;
    char *name;
    bool is_seekable;
    bool swapped;   /* the file has the other byte order */
    bool unbounded; /* nothing says where the records end */
    bool is_cut;    /* they ended too early */
    uint64_t size;  /* of a seekable file */
    uint64_t offset, end;
    uint64_t record_offset; /* of the latest record */
    int failure;            /* the errno of a read */
    char *buffer;
    size_t first, last;
    struct text copy;
};

/* Takes over `fd`. */
void input_init(struct input *input, int fd, const char *name);
void input_free(struct input *input);

/* The next `length` bytes, at most 64 KiB, without consuming them; NULL if the file ends first. */
const void *input_peek(struct input *input, size_t length);

/* Consumes `length` bytes, and appends them to `copy` unless that is NULL. False at the end. */
bool input_take(struct input *input, uint64_t length, struct text *copy);

/*
 * Gives the next record, aligned and with its header in this machine's byte order, until the next
 * call. Returns 1, 0 at the end, or a negative errno.
 */
int input_next_record(struct input *input, struct perf_event_header **header, struct error *error);

/* Of the bytes that follow an AUXTRACE or TRACING_DATA record, beyond its size; else 0. */
uint64_t input_payload_size(const struct input *input, const struct perf_event_header *header);
int input_skip_payload(struct input *input, const struct perf_event_header *header,
                       struct error *error);

/* Goes on from `offset` of a seekable file. */
void input_seek(struct input *input, uint64_t offset);

/* Replaces `bytes` with a section of a seekable file. False if it is not all there. */
bool input_read_section(struct input *input, struct file_section section, struct text *bytes);

/* Copies a pipe that is still unconsumed to a nameless file, and reads that instead. */
int input_make_seekable(struct input *input, struct error *error);

/* "perf.data is damaged at offset 0x1f0: ...". `what` may point into the error. */
int input_damaged(const struct input *input, uint64_t offset, const char *what,
                  struct error *error);
