/* The hand-written decoders of beautifiers/attributes.desc. */
#include "decode/decoding.h"

/* Two values of the nanoseconds stand for the whole time. */
DECODER(file_time)
{
    const struct value *fraction = value_field(value, "tv_nsec");

    if (!fraction || fraction->raw > UINT32_MAX)
        return value;

    struct value *special = decode_number_as(decoding, "special_time", fraction->raw);

    return special && special->count ? special : value;
}
