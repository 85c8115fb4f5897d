#include "format/perf.h"

#include "base/escape.h"
#include "record/frames.h"

enum {
    FRAME_INDENT = 39,
};

static void add_name(struct text *text, const char *name)
{
    escape_plain(text, name, strlen(name));
}

static void add_offset(struct text *text, const char *separator, uint64_t offset)
{
    text_add(text, separator);
    if (offset)
        text_add_hex(text, offset);
    else
        text_add(text, "0x0");
}

/* Not so for the kernel, or for memory without a file, such as "[stack]". */
static bool has_file_address(const struct frame *frame)
{
    return *frame->dso && !(frame->flags & FRAME_KERNEL) &&
           (*frame->dso != '[' || frame->dso_address != frame->address);
}

void perf_add_location(struct text *text, const struct frame *frame)
{
    if (*frame->symbol) {
        add_name(text, frame->symbol);
        if (frame->symbol_offset)
            add_offset(text, "+", frame->symbol_offset);
    } else if (has_file_address(frame)) {
        add_name(text, frame->dso);
        add_offset(text, "+", frame->dso_address);
    } else {
        add_offset(text, "", frame->address);
    }
}

void perf_add_frame(struct text *text, const struct frame *frame)
{
    bool in_kernel = frame->flags & FRAME_KERNEL;

    if (*frame->symbol)
        add_name(text, frame->symbol);
    else
        perf_add_location(text, frame);
    if (frame->flags & FRAME_INLINED) {
        text_add(text, " (inlined)");
    } else if (*frame->dso && (*frame->symbol || !has_file_address(frame))) {
        bool brackets = in_kernel && *frame->dso != '[';

        text_add(text, brackets ? " ([" : " (");
        add_name(text, frame->dso);
        text_add(text, brackets ? "])" : ")");
    }
    if (*frame->file) {
        text_add_char(text, ' ');
        add_name(text, frame->file);
        text_add_char(text, ':');
        text_add_unsigned(text, frame->line);
    }
}

void perf_add_frames(struct text *text, const struct chunk *frames)
{
    struct frame frame;

    if (!frames)
        return;
    for (size_t position = 0; frame_next(frames, &position, &frame);) {
        text_add_repeated(text, ' ', FRAME_INDENT);
        perf_add_frame(text, &frame);
        text_add_char(text, '\n');
    }
    if (frames->status == CHUNK_CUT) {
        text_add_repeated(text, ' ', FRAME_INDENT);
        text_add(text, "... (stack cut)\n");
    }
}

static struct frame find_place(const struct value *fields, const char *name)
{
    struct frame frame = {.symbol = "", .dso = "", .file = ""};
    size_t position = 0;

    FOR_EACH_VALUE(field, fields) {
        if (field->kind != VALUE_ADDRESS || strcmp(field->name, name) != 0)
            continue;
        if (field->symbol)
            frame_next(field->symbol, &position, &frame);
        frame.address = field->raw;
    }
    return frame;
}

void perf_add_fault(struct text *text, const char *name, const struct value *fields, bool in_kernel)
{
    struct frame code = find_place(fields, "ip");
    struct frame touched = find_place(fields, "address");

    add_name(text, name);
    text_add(text, " [");
    perf_add_location(text, &code);
    text_add(text, "] => ");
    if (*touched.dso) {
        add_name(text, touched.dso);
        text_add_char(text, '@');
    }
    if (*touched.symbol)
        perf_add_location(text, &touched);
    else if (touched.dso[0] == '/' && touched.dso[1] != '/') /* not "//anon" or "[heap]" */
        add_offset(text, "", touched.file_offset);
    else
        add_offset(text, "", touched.address);
    text_add(text, !*touched.dso ? " (?" : touched.flags & FRAME_DATA ? " (d" : " (x");
    text_add(text, in_kernel ? "k)" : ".)");
}
