/*
 * long_recording FILE CALLS RATE: makes up a small recording of that many writes, RATE a second, by
 * eight threads. Tracing as many would take minutes.
 */
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/writer.h"
#include "model/model.h"
#include "view/recorder.h"

static void make_calls(struct model *model, uint64_t calls, uint64_t step)
{
    SCOPED(text_free) struct text buffer = {0};
    struct record_session *session = record_begin(&buffer, RECORD_SESSION);
    unsigned seed = 1;

    session->header.time = NS_PER_SECOND;
    model_apply(model, &session->header);

    struct record_enter *enter = record_begin(&buffer, RECORD_ENTER);

    *enter = (struct record_enter){enter->header, SYS_write, ABI_NATIVE, {3, 0x1000, 8}};
    record_set_comm(&enter->header, "made-up");
    record_add_chunk(&buffer, (struct chunk){CHUNK_MEMORY, .argument = 1, 8, 0x1000}, "made up\n");
    enter = (void *)buffer.data;
    for (uint64_t i = 0; i < calls; i++) {
        uint64_t chance = (uint64_t)rand_r(&seed);

        enter->header.time = NS_PER_SECOND + i * step + chance % (step / 2);
        enter->header.pid = 100;
        enter->header.tid = 100 + (uint32_t)(i / 16 % 8);

        struct record_exit exit = {enter->header, SYS_write, ABI_NATIVE, 8, enter->header.time};

        exit.header.type = RECORD_EXIT;
        exit.header.size = sizeof(exit);
        exit.header.time += (chance >> 16) % (step / 2);
        model_apply(model, &enter->header);
        model_apply(model, &exit.header);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_USAGE;

    struct recording_options options = {argv[1], WRITER_DEFAULT_QUEUE, .compact = true};
    struct recording_totals totals;
    struct error error;
    struct recording_writer *writer = recording_writer_new(&options, &totals, &(int){0}, &error);

    if (!writer)
        return 1;

    struct view *view = recorder_new(writer, &(struct capture_wants){0});
    struct model *model = model_new(view, 0, NULL);

    make_calls(model, strtoull(argv[2], NULL, 10), NS_PER_SECOND / strtoull(argv[3], NULL, 10));
    return view->finish(view, model_stream(model), &error) < 0;
}
