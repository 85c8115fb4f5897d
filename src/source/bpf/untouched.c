#include "source/bpf/untouched.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "proc/task.h"
#include "record/chunks.h"
#include "record/descriptor.h"
#include "source/bpf/shared.h"

#define PAGEMAP_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)

/* A file's times lag by a tick, or by up to 2 s on a file system that keeps no fractions. */
#define FILE_TIME_LAG (20 * NS_PER_MS)
#define COARSE_FILE_TIME_LAG (2 * NS_PER_SECOND)

struct missing_input {
    const struct record *call;
    const struct chunk *start; /* the part that could be read */
    const struct page_origin *origin;
    const struct chunk *file; /* its CHUNK_DESCRIPTOR, or NULL */
    uint64_t address;         /* of the rest */
};

static int open_file(const struct missing_input *input)
{
    const struct page_origin *origin = input->origin;
    const size_t info_size = sizeof(struct descriptor_info);
    char path[PLAN_PATH_LIMIT + 1];

    snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, input->call->pid,
             origin->start, origin->end);

    int fd = proc_is_ours() ? file_open_regular(AT_FDCWD, path) : -1;

    /* Without the process, nothing tells which pages it had written to. */
    if (fd >= 0 || origin->has_own_pages || !input->file)
        return fd;
    snprintf(path, sizeof(path), "%.*s", (int)(input->file->length - info_size),
             (const char *)chunk_data(input->file) + info_size);
    return file_open_regular(AT_FDCWD, path);
}

static bool file_is_unchanged(const struct missing_input *input, int fd)
{
    uint64_t call_time = clock_read(CLOCK_REALTIME) - (clock_now() - input->call->time);
    struct stat file;

    if (fstat(fd, &file) < 0 || file.st_ino != input->origin->inode ||
        (uint64_t)file.st_size != input->origin->file_size)
        return false;
    return (uint64_t)file.st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)file.st_ctim.tv_nsec +
               (file.st_ctim.tv_nsec ? FILE_TIME_LAG : COARSE_FILE_TIME_LAG) <
           call_time;
}

/* A page that the process had written to before the call would still be its own copy. */
static bool pages_are_the_files(const struct missing_input *input, size_t length)
{
    uint64_t page_size = (uint64_t)getpagesize(), page = input->address / page_size, entry;
    char path[32];

    snprintf(path, sizeof(path), "/proc/%u/pagemap", input->call->pid);

    int fd = open(path, O_RDONLY | O_CLOEXEC);

    while (pread(fd, &entry, sizeof(entry), (off_t)(page * sizeof(entry))) == sizeof(entry) &&
           (entry & PAGEMAP_FILE || !(entry & PAGEMAP_PRESENT_OR_SWAPPED)) &&
           page * page_size < input->address + length)
        page++;
    if (fd >= 0)
        close(fd);
    return page * page_size >= input->address + length;
}

/* Returns how many bytes it could read. */
static size_t read_file(const struct missing_input *input, char *bytes, size_t length)
{
    const struct page_origin *origin = input->origin;
    uint64_t offset =
        origin->page_offset * (uint64_t)getpagesize() + input->address - origin->start;
    int fd = open_file(input);

    if (fd < 0)
        return 0;

    ssize_t got = pread(fd, bytes, length, (off_t)offset);

    length = got > 0 && file_is_unchanged(input, fd) ? (size_t)got : 0;
    close(fd);
    if (input->start->kind == CHUNK_STRING)
        length = MIN(length, strnlen(bytes, length) + 1);
    return !origin->has_own_pages || pages_are_the_files(input, length) ? length : 0;
}

static void add_input(struct text *out, const struct missing_input *input)
{
    struct chunk chunk = *input->start;
    bool is_string = chunk.kind == CHUNK_STRING;
    size_t wanted = input->origin->wanted;
    size_t length = MIN(wanted + is_string, input->origin->end - input->address);
    struct text bytes = {0};

    text_add_bytes(&bytes, chunk_data(input->start), chunk.length);

    char *rest = memset(text_reserve(&bytes, length), 0, length);

    if (input->origin->inode)
        length = read_file(input, rest, length);

    size_t content = is_string ? strnlen(rest, length) : length;

    chunk.length += (uint32_t)MIN(content, wanted);
    chunk.status = content > wanted                                   ? CHUNK_CUT
                   : content < length || length == wanted + is_string ? CHUNK_COMPLETE
                                                                      : CHUNK_FAULTED;
    if (length)
        record_add_chunk(out, chunk, bytes.data);
    text_free(&bytes);
}

const struct record *read_untouched_inputs(const struct record *retry, struct text *out)
{
    struct record *header = record_begin(out, RECORD_CALL_DATA);
    const struct chunk *previous = NULL;

    *header = *retry;
    header->size = sizeof(*header);
    header->flags = 0;
    FOR_EACH_CHUNK(chunk, retry) {
        const struct chunk *next = chunk_next(retry, chunk);

        if (chunk->kind == CHUNK_RAW && previous)
            add_input(out,
                      &(struct missing_input){retry, previous, chunk_data(chunk),
                                              next && next->kind == CHUNK_DESCRIPTOR ? next : NULL,
                                              chunk->address});
        else if (chunk->kind != CHUNK_DESCRIPTOR)
            record_add_chunk(out, *chunk, chunk_data(chunk));
        previous = chunk;
    }
    return record_in(out);
}
