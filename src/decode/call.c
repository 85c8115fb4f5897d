#include "decode/call.h"

#include <stdlib.h>

#include "abi/table.h"
#include "abi/trapped.h"
#include "base/alloc.h"
#include "decode/dns_calls.h"
#include "decode/event.h"
#include "decode/joins.h"
#include "decode/request.h"
#include "decode/walk.h"
#include "model/injected.h"
#include "record/chunks.h"

enum {
    EFFORT_OF_A_CALL = 4 << 20,
    ROLES_WITH_DNS =
        ROLE_READS | ROLE_WRITES | ROLE_RECEIVES_MESSAGES | ROLE_SENDS_MESSAGES | ROLE_MULTIPLEXES,
};

struct call_decoder {
    struct type_walk walk;
    struct decoded_call call;
    const struct join *joins;
    struct {
        uint64_t id; /* or 0 */
        uint32_t enter_size;
        bool has_exit;
    } latest; /* what `call` holds */
    uint32_t narrow_arguments[SYSCALL_ARGS];
    union request_words request_words;
    char name[32];
    struct event_decoder *functions; /* made on first use */
};

struct call_decoder *call_decoder_new(const struct decode_options *options)
{
    struct call_decoder *decoder = xcalloc(1, sizeof(*decoder));

    decoder->walk.public.options = *options;
    return decoder;
}

void call_decoder_free(struct call_decoder *decoder)
{
    if (!decoder)
        return;
    arena_free(&decoder->walk.public.arena);
    event_decoder_free(decoder->functions);
    free(decoder->walk.chunks);
    free(decoder);
}

bool call_decoder_has_options(const struct call_decoder *decoder,
                              const struct decode_options *options)
{
    const struct decode_options *own = &decoder->walk.public.options;

    return own->verbose == options->verbose && own->no_deref == options->no_deref &&
           own->for_strace == options->for_strace && own->plain_data == options->plain_data &&
           own->string_limit == options->string_limit && own->array_limit == options->array_limit;
}

static void begin_walk(struct type_walk *walk, enum abi abi, const struct record *record)
{
    struct decoding *decoding = &walk->public;

    arena_reset(&decoding->arena);
    decoding->abi = abi;
    decoding->word_size = abi == ABI_I386 ? 4 : 8;
    decoding->arguments = NULL;
    decoding->task = NULL;
    decoding->result = 0;
    decoding->has_returned = false;
    decoding->phase = PHASE_ENTRY;
    walk->chunk_count = walk->next_chunk = 0;
    walk->effort = EFFORT_OF_A_CALL;
    walk->budget = UINT64_MAX;
    walk->marks = 0;
    walk->families = NULL;
    walk->is_request = false;
    walk->result = walk->detail = NULL;
    walk_add_chunks(walk, record);
}

static NOINLINE struct value *undescribed_arguments(struct decoding *decoding)
{
    static const char names[SYSCALL_ARGS][5] = {"arg0", "arg1", "arg2", "arg3", "arg4", "arg5"};
    struct value all = {0};

    for (int i = 0; i < SYSCALL_ARGS; i++)
        value_append(&all, names[i], decoding_value(decoding, VALUE_HEX, decoding->arguments[i]));
    return all.children;
}

/* The arguments as a row of the ABI's words, so that a 64-bit one of i386 is whole again. */
static struct value_bytes place_arguments(struct call_decoder *decoder,
                                          const struct record_enter *enter)
{
    if (enter->abi != ABI_I386)
        return (struct value_bytes){.bytes = (const void *)enter->args,
                                    .length = sizeof(enter->args)};
    for (int i = 0; i < SYSCALL_ARGS; i++)
        decoder->narrow_arguments[i] = (uint32_t)enter->args[i];
    return (struct value_bytes){.bytes = (const void *)decoder->narrow_arguments,
                                .length = sizeof(decoder->narrow_arguments)};
}

const struct decoded_call *decode_call(struct call_decoder *decoder, const struct item *item)
{
    const struct operation *call = item->operation;
    const struct record_enter *enter = call->enter;
    struct decoded_call *decoded = &decoder->call;
    struct type_walk *walk = &decoder->walk;
    struct decoding *decoding = &walk->public;

    if (UNLIKELY(call->function != NULL))
        return decode_function(decoder->functions = decoder->functions ?: event_decoder_new(),
                               item);
    if (call->id == decoder->latest.id && call->id &&
        enter->header.size == decoder->latest.enter_size &&
        !!call->exit == decoder->latest.has_exit)
        return decoded;
    decoder->latest.id = call->id;
    decoder->latest.enter_size = enter->header.size;
    decoder->latest.has_exit = call->exit;
    begin_walk(walk, enter->abi, &enter->header);
    decoding->arguments = enter->args;
    decoding->wall_offset = item->stream ? item->stream->session.wall_offset : 0;
    decoding->task = item->task;
    if (call->exit) {
        walk_add_chunks(walk, &call->exit->header);
        decoding->has_returned = !(call->exit->header.flags & EXIT_NO_RESULT);
        decoding->result = decoding->has_returned ? call->exit->result : 0;
        if (decoding->result == -ESECCOMP && decoding->options.for_strace &&
            !(operation_injected(call) & INJECTED_RESULT))
            decoding->result = rolled_back_result(enter->abi, enter->number, enter->args);
    }
    if (call->syscall && UNLIKELY(call->syscall->shape)) {
        decoded->name = call->syscall->name;
        walk->is_request = true;
        decoded->arguments = walk_request(walk, call, &decoder->request_words);
    } else if (call->syscall) {
        walk->structs[0] = place_arguments(decoder, enter);
        decoded->name = call->syscall->name;
        decoded->arguments = walk_arguments(walk, call->syscall->signature);
    } else if (is_request(enter->number) && call->kind == OPERATION_SYSCALL) {
        snprintf(decoder->name, sizeof(decoder->name), "syscall_%#x", (unsigned)enter->number);
        decoded->name = decoder->name;
        decoded->arguments = undescribed_arguments(decoding);
    } else {
        decoded->name =
            syscall_name(enter->abi, enter->number,
                         item->stream ? item->stream->session.machine : NULL, decoder->name);
        decoded->arguments = undescribed_arguments(decoding);
    }
    if (decoding->has_returned && !walk->result)
        walk->result = decoding_value(decoding, VALUE_SIGNED, (uint64_t)decoding->result);
    decoded->result = walk->result;
    decoded->detail = walk->detail;
    decoded->dns = decoding->has_returned && operation_has_role(call, ROLES_WITH_DNS)
                       ? dns_find(walk, decoded->arguments)
                       : NULL;
    decoded->error = syscall_error(decoding->result);
    decoder->joins =
        UNLIKELY(item_needs_joins(item)) ? join_call(&decoding->arena, item, decoded) : NULL;
    return decoded;
}

const struct join *decoded_joins(const struct call_decoder *decoder)
{
    return decoder->joins;
}

static void keep_common_fields(struct value *info)
{
    struct value *field = info->children;

    info->children = NULL;
    info->count = 0;
    for (struct value *next; field; field = next) {
        next = field->next;
        if (strcmp(field->name, "si_signo") == 0 || strcmp(field->name, "si_errno") == 0 ||
            strcmp(field->name, "si_code") == 0)
            value_append(info, field->name, field);
    }
}

const struct value *decode_signal(struct call_decoder *decoder, const struct item *item)
{
    const struct record_signal *signal = RECORD_AS(signal, item->record);

    decoder->latest.id = 0;
    begin_walk(&decoder->walk, signal->abi < ABI_COUNT ? signal->abi : ABI_NATIVE, item->record);

    struct value *info =
        decode_bytes_as(&decoder->walk.public, "siginfo", signal->info, sizeof(signal->info));

    if (item->record->flags & SIGNAL_PARTIAL)
        keep_common_fields(info);
    decoder->joins =
        item_needs_joins(item) ? join_signal(&decoder->walk.public.arena, item, info) : NULL;
    return info;
}
