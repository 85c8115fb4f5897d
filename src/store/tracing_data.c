#include "store/tracing_data.h"

#include <unistd.h>

#include "store/cursor.h"
#include "store/layout.h"

#define MAGIC "\027\010Dtracing"
#define IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* The page format of ftrace's ring. perf.data has no such pages, but its readers expect this. */
static const char page_format[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
                                  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
                                  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
                                  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

static void put_terminated(struct text *out, const char *string, size_t length)
{
    text_add_bytes(out, string, length);
    text_add_char(out, '\0');
}

static void put_file(struct text *out, const char *text, size_t length)
{
    put_u64(out, length);
    text_add_bytes(out, text, length);
}

void tracing_data_put(struct text *out, const struct named_format *formats, size_t count)
{
    text_add_bytes(out, MAGIC "0.6", sizeof(MAGIC "0.6"));
    text_add_char(out, IS_BIG_ENDIAN);
    text_add_char(out, sizeof(long));
    put_u32(out, (uint32_t)getpagesize());
    text_add_bytes(out, "header_page", sizeof("header_page"));
    put_file(out, page_format, strlen(page_format));
    text_add_bytes(out, "header_event", sizeof("header_event"));
    put_file(out, "\n", 1);
    put_u32(out, 0); /* ftrace's own formats */
    put_u32(out, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        put_terminated(out, formats[i].group, formats[i].group_length);
        put_u32(out, 1);
        put_file(out, formats[i].text, formats[i].length);
    }
    put_u32(out, 0); /* kallsyms */
    put_u32(out, 0); /* printk formats */
    put_u64(out, 0); /* task names */
}

static void read_group(struct cursor *cursor, const char *group,
                       void (*take)(void *context, const struct named_format *format),
                       void *context)
{
    struct named_format format = {.group = group, .group_length = strlen(group)};

    for (uint32_t left = take_u32(cursor); left && !cursor->failed; left--) {
        format.length = take_u64(cursor);
        format.text = take_bytes(cursor, format.length);
        if (format.text)
            take(context, &format);
    }
}

bool tracing_data_read(const char *bytes, size_t size,
                       void (*take)(void *context, const struct named_format *format),
                       void *context)
{
    struct cursor cursor = {.next = bytes, .left = size};

    if (!take_bytes(&cursor, strlen(MAGIC)) || memcmp(bytes, MAGIC, strlen(MAGIC)) != 0)
        return false;
    take_terminated_string(&cursor);

    const char *machine = take_bytes(&cursor, 2 + sizeof(uint32_t));

    cursor.swapped = machine && (machine[0] != 0) != IS_BIG_ENDIAN;
    for (int header = 0; header < 2; header++) {
        take_terminated_string(&cursor);
        take_bytes(&cursor, take_u64(&cursor));
    }
    read_group(&cursor, "ftrace", take, context);
    for (uint32_t left = take_u32(&cursor); left && !cursor.failed; left--)
        read_group(&cursor, take_terminated_string(&cursor), take, context);
    return !cursor.failed;
}
