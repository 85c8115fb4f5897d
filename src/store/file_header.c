#include "store/file_header.h"

#include <byteswap.h>
#include <errno.h>

#include "store/byte_order.h"
#include "store/carrier.h"

#define FIRST_FILE_MAGIC UINT64_C(0x454c494646524550) /* "PERFFILE" */

enum {
    LARGEST_GAP = 60 * 1024, /* between weft's header and its first record */
};

static int refuse_magic(struct input *input, struct error *error)
{
    const void *start = input_peek(input, sizeof(uint32_t));

    if (input->failure)
        return error_set(error, input->failure, "cannot read %s: %s", input->name,
                         strerror(input->failure));
    if (input->last == 0)
        return error_set(error, ENODATA, "%s is empty; 'weft record' makes a recording",
                         input->name);
    if (start && memcmp(start, "\x28\xb5\x2f\xfd", sizeof(uint32_t)) == 0)
        return error_set(error, EBADMSG,
                         "%s is compressed as a whole; pipe 'zstd -dc FILE' into '-i -'",
                         input->name);
    return error_set(error, EBADMSG,
                     "%s is not a recording: there is no perf.data header at offset 0",
                     input->name);
}

int file_header_read(struct input *input, struct file_header *header, struct error *error)
{
    const uint64_t *words = input_peek(input, PIPE_HEADER_SIZE);

    input->swapped = words && words[0] == bswap_64(FILE_MAGIC);
    if (!words || (words[0] != FILE_MAGIC && words[0] != FIRST_FILE_MAGIC && !input->swapped))
        return refuse_magic(input, error);

    uint64_t size = input->swapped ? bswap_64(words[1]) : words[1];

    if (size == PIPE_HEADER_SIZE) {
        *header = (struct file_header){.size = size, .data.offset = size};
        return 0;
    }
    if (size < offsetof(struct file_header, features) || size > LARGEST_GAP)
        return input_damaged(input, offsetof(struct file_header, size),
                             "its header has an impossible size", error);
    words = input_peek(input, size);
    if (!words)
        return input_damaged(input, input->last, "it ends inside its header", error);
    memcpy(header, words, MIN(size, sizeof(*header)));
    if (input->swapped)
        swap_file_header(header);
    if (header->data.offset < size || header->data.size > UINT64_MAX - header->data.offset)
        return input_damaged(input, offsetof(struct file_header, data),
                             "its data has an impossible place", error);
    /* A recorder fills in the size last. */
    input->unbounded = header->data.size == 0;
    input->is_cut = input->unbounded;
    if (!input->unbounded)
        input->end = header->data.offset + header->data.size;
    return 0;
}

/* A file of weft's starts with a carrier, and has no attributes until it is complete. */
bool file_is_wefts(struct input *input, const struct file_header *header)
{
    if (input->swapped || header->data.offset != header->size)
        return false;
    if (header->size != PIPE_HEADER_SIZE && header->attributes.size == 0)
        return true;

    const char *bytes = input_peek(input, header->size + 2 * sizeof(struct perf_event_header));

    return bytes && header->size % 8 == 0 && is_carrier((const void *)(bytes + header->size));
}
