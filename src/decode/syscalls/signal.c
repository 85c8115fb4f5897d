/* The hand-written decoders of beautifiers/signal.desc and siginfo.desc. */
#include "abi/table.h"
#include "decode/decoding.h"

/* A handler is signed only so that SIG_ERR is -1 in each ABI. */
DECODER(unsigned_address)
{
    if (value->kind != VALUE_CONSTANTS) {
        value->kind = VALUE_ADDRESS;
        value->raw &= UINT64_MAX >> (64 - 8 * value->size);
    }
    return value;
}

/* The first bytes of a set. */
DECODER(signal_set)
{
    uint64_t set = 0;

    memcpy(&set, value->bytes, MIN(value->count, sizeof(set)));

    struct value *signals = decoding_value(decoding, VALUE_SIGNAL_SET, set);

    signals->size = (uint8_t)MIN((value->count + 3) & ~3U, sizeof(set));
    return signals;
}

/* A signal in more bits than an int has, none of which may be dropped. */
DECODER(wide_signal)
{
    if (value->raw <= INT32_MAX)
        value->kind = VALUE_SIGNAL;
    return value;
}

/* Decodes the struct with its padding, as an array's element. */
DECODER(whole_siginfo)
{
    return decode_bytes_as(decoding, "siginfo", value->bytes, value->count);
}

/* A source that copies no memory has no stack pointer either, so the address would be wrong. */
DECODER(only_if_read)
{
    return value->flags & VALUE_INDIRECT ? value : NULL;
}
