#include "store/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "store/byte_order.h"
#include "store/cursor.h"

enum {
    BUFFER_SIZE = 256 * 1024,
    LARGEST_SECTION = 256 << 20,
};

void input_init(struct input *input, int fd, const char *name)
{
    struct stat status;

    *input = (struct input){.fd = fd, .name = xstrdup(name), .end = UINT64_MAX, .unbounded = true};
    input->buffer = xmalloc(BUFFER_SIZE);
    input->is_seekable =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0;
    if (input->is_seekable)
        input->size = (uint64_t)status.st_size;
}

void input_free(struct input *input)
{
    close(input->fd);
    free(input->name);
    free(input->buffer);
    text_free(&input->copy);
}

static NOINLINE bool fill(struct input *input, size_t length)
{
    memmove(input->buffer, input->buffer + input->first, input->last - input->first);
    input->last -= input->first;
    input->first = 0;
    while (input->last < length) {
        ssize_t got = read(input->fd, input->buffer + input->last, BUFFER_SIZE - input->last);

        if (got < 0 && errno == EAGAIN) {
            poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, -1);
        } else if (got == 0 || (got < 0 && errno != EINTR)) {
            input->failure = got < 0 ? errno : 0;
            return false;
        }
        input->last += (size_t)MAX(got, 0);
    }
    return true;
}

inline const void *input_peek(struct input *input, size_t length)
{
    if (UNLIKELY(input->last - input->first < length) && !fill(input, length))
        return NULL;
    return input->buffer + input->first;
}

bool input_take(struct input *input, uint64_t length, struct text *copy)
{
    while (length) {
        if (!input_peek(input, 1)) {
            input->is_cut = true;
            return false;
        }

        size_t part = MIN(length, input->last - input->first);

        if (copy)
            text_add_bytes(copy, input->buffer + input->first, part);
        input->first += part;
        input->offset += part;
        length -= part;
    }
    return true;
}

int input_damaged(const struct input *input, uint64_t offset, const char *what, struct error *error)
{
    return error_set(error, EBADMSG, "%s is damaged at offset %#" PRIx64 ": %s", input->name,
                     offset, what);
}

static COLD int end_of_bytes(struct input *input, struct error *error)
{
    if (input->failure)
        return error_set(error, input->failure, "cannot read %s at offset %#" PRIx64 ": %s",
                         input->name, input->offset, strerror(input->failure));
    input->is_cut |= !input->unbounded || input->last > input->first;
    return 0;
}

/*
 * A machine that crashes can leave a file that ends in zeros where its data had not reached the
 * disk. `skip` bytes on, there is no header.
 */
static COLD int end_at_zeros(struct input *input, size_t skip, struct error *error)
{
    bool is_zeros = input->unbounded;

    input->first += skip + offsetof(struct perf_event_header, size);
    for (; is_zeros && input_peek(input, 1); input->first++)
        is_zeros = !input->buffer[input->first];
    if (!is_zeros)
        return input_damaged(input, input->offset + skip, "a record is shorter than its header",
                             error);
    input->is_cut = true;
    return 0;
}

/* Whether the zeros that a crash leaves may have begun inside this record. */
static bool runs_into_zeros(struct input *input, const struct perf_event_header *header)
{
    static const char zeros[1 + sizeof(*header)];

    if (!input->unbounded || !input->is_seekable || header->type == FILE_RECORD_AUXTRACE)
        return false;

    const char *bytes = input_peek(input, header->size + sizeof(*header));

    return bytes && memcmp(bytes + header->size - 1, zeros, sizeof(zeros)) == 0;
}

int input_next_record(struct input *input, struct perf_event_header **header, struct error *error)
{
    struct perf_event_header start;

    if (input->offset >= input->end)
        return 0;
    input->record_offset = input->offset;
    if (!input_peek(input, sizeof(start)))
        return end_of_bytes(input, error);
    memcpy(&start, input->buffer + input->first, sizeof(start));
    if (input->swapped)
        swap_record_header(&start);
    if (UNLIKELY(start.size < sizeof(start)))
        return end_at_zeros(input, 0, error);
    if (UNLIKELY(runs_into_zeros(input, &start)))
        return end_at_zeros(input, start.size, error);
    if (UNLIKELY(start.size > input->end - input->offset))
        return input_damaged(input, input->offset, "a record runs past the end of the data", error);
    if (!input_peek(input, start.size))
        return end_of_bytes(input, error);

    void *record = input->buffer + input->first;

    if (UNLIKELY(input->first % 8)) {
        input->copy.length = 0;
        text_add_bytes(&input->copy, record, start.size);
        record = input->copy.data;
    }
    *header = record;
    **header = start;
    input->first += start.size;
    input->offset += start.size;
    return 1;
}

uint64_t input_payload_size(const struct input *input, const struct perf_event_header *header)
{
    struct cursor body = {(const char *)(header + 1), header->size - sizeof(*header),
                          input->swapped, false};

    if (header->type == FILE_RECORD_TRACING_DATA) {
        uint32_t size = take_u32(&body);

        return size <= body.left ? 0 : size; /* simpleperf's record covers its data */
    }
    return header->type == FILE_RECORD_AUXTRACE ? take_u64(&body) : 0;
}

int input_skip_payload(struct input *input, const struct perf_event_header *header,
                       struct error *error)
{
    uint64_t size = input_payload_size(input, header);

    if (size > input->end - input->offset)
        return input_damaged(input, input->record_offset, "a record runs past the end of the data",
                             error);
    input_take(input, size, NULL);
    return 0;
}

void input_seek(struct input *input, uint64_t offset)
{
    if (lseek(input->fd, (off_t)offset, SEEK_SET) < 0)
        input->failure = errno;
    input->offset = offset;
    input->first = input->last = 0;
}

bool input_read_section(struct input *input, struct file_section section, struct text *bytes)
{
    bytes->length = 0;
    if (section.offset > input->size || section.size > input->size - section.offset ||
        section.size > LARGEST_SECTION)
        return false;
    text_reserve(bytes, section.size);
    while (bytes->length < section.size) {
        ssize_t got = pread(input->fd, bytes->data + bytes->length, section.size - bytes->length,
                            (off_t)(section.offset + bytes->length));

        if (got < 0)
            input->failure = errno;
        if (got <= 0)
            return false;
        bytes->length += (size_t)got;
    }
    return true;
}

int input_make_seekable(struct input *input, struct error *error)
{
    const char *dir = getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp";
    int fd = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    int result = fd < 0 ? -errno : 0;

    for (; result == 0 && input_peek(input, 1); input->first = input->last) {
        result = file_write_all(fd, input->buffer + input->first, input->last - input->first);
        input->size += input->last - input->first;
    }
    if (result < 0) {
        if (fd >= 0)
            close(fd);
        return error_set(error, -result,
                         "%s holds a file that cannot be read in order, and copying it to %s "
                         "failed: %s; name the file with -i",
                         input->name, dir, strerror(-result));
    }
    close(input->fd);
    lseek(fd, 0, SEEK_SET);
    input->fd = fd;
    input->is_seekable = true;
    return 0;
}
