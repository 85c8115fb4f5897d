#include "decode/request.h"

/* Leaves `data` alone if the record has too little. */
static void read_key(const struct record *record, void *data, size_t size)
{
    const struct chunk *key = record_find_chunk(record, CHUNK_OPERATION);

    if (key && key->length >= size)
        memcpy(data, chunk_data(key), size);
}

static struct value_bytes place_arguments(const struct operation *request,
                                          union request_words *words)
{
    const struct request_shape *shape = request_shape_of(request->syscall);
    bool is_narrow = request->enter->abi == ABI_I386;
    struct request_completion completion = {0};
    struct request_entry entry = {0};
    uint64_t fields[SQE_FIELD_ROOM];

    read_key(&request->enter->header, &entry, sizeof(entry));
    if (request->exit)
        read_key(&request->exit->header, &completion, sizeof(completion));
    request_read_fields(&entry, fields);
    fields[SQE_cqe_flags] = (uint16_t)completion.flags;
    fields[SQE_buffer_id] = completion.flags >> 16;
    for (size_t i = 0; i < REQUEST_WORDS; i++) {
        uint64_t word =
            i < SYSCALL_ARGS ? request->enter->args[i] : request_word(fields, shape->words[i]);

        if (completion.buffer && shape->words[i] == SQE_buffer)
            word = completion.buffer;
        if (is_narrow)
            words->narrow[i] = (uint32_t)word;
        else
            words->wide[i] = word;
    }
    return (struct value_bytes){.bytes = (const void *)words,
                                .length = is_narrow ? sizeof(words->narrow) : sizeof(words->wide)};
}

/* Of a request whose entry was not seen. */
static struct value *keep_known(struct value *arguments)
{
    struct value *trailer = arguments;

    while (trailer && strcmp(trailer->name, "user_data") != 0)
        trailer = trailer->next;
    if (!trailer || arguments->kind != VALUE_DESCRIPTOR || !arguments->descriptor)
        return trailer;
    arguments->next = trailer;
    return arguments;
}

struct value *walk_request(struct type_walk *walk, const struct operation *request,
                           union request_words *words)
{
    walk->structs[0] = place_arguments(request, words);

    struct value *arguments = walk_arguments(walk, request->syscall->signature);

    for (struct value *each = arguments; each; each = each->next)
        if (each->kind == VALUE_DESCRIPTOR && is_ring_descriptor(each->raw))
            each->flags |= VALUE_OF_RING;
    return request->enter->header.flags & ENTER_UNSEEN ? keep_known(arguments) : arguments;
}

/* A vector that the program has changed since the submission no longer leads to what was read. */
DECODER(unless_reused)
{
    size_t size = (size_t)value->count * 2 * decoding->word_size;
    enum chunk_phase phase = decoding->phase;

    if (value->kind != VALUE_ARRAY || !size)
        return value;
    decoding->phase = PHASE_ENTRY;

    const void *before = decoding_read(decoding, value->address, size);

    decoding->phase = PHASE_EXIT;

    const void *after = decoding_read(decoding, value->address, size);

    decoding->phase = phase;
    return before && after && memcmp(before, after, size) == 0
               ? value
               : decoding_value(decoding, VALUE_ADDRESS, value->address);
}
