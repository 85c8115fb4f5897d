/* The hand-written decoders of beautifiers/files.desc. */
#include "decode/decoding.h"

DECODER(last_dirent_type)
{
    return value->count ? decode_number_as(decoding, "dirent_type", value->bytes[value->count - 1])
                        : NULL;
}
