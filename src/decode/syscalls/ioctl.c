/* The name of an ioctl request. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "abi/nodes.h"
#include "decode/decoding.h"

enum {
    SIZE_SHIFT = 16,
    SIZE_BITS = 0x3fff,
    DIRECTION_SHIFT = 30,
    LONGEST_NAME = 512,
    SOUND_MAJOR = 14,
    FIRST_SHARED_WITH_SOUND = 0x5402, /* TCSETS, TCSETSW and TCSETSF */
    LAST_SHARED_WITH_SOUND = 0x5404,
    EVENT_BITS = 0x80004520, /* EVIOCGBIT(0, 0) */
    EVENT_TYPES = 0x20,
};

/* The requests that are macros of their buffer's size; given for a size of 0. */
static const struct {
    uint32_t request;
    char name[20];
} sized_requests[] = {
    {0x80004506, "EVIOCGNAME"},     {0x80004507, "EVIOCGPHYS"},      {0x80004508, "EVIOCGUNIQ"},
    {0x80004509, "EVIOCGPROP"},     {0x8000450a, "EVIOCGMTSLOTS"},   {0x80004518, "EVIOCGKEY"},
    {0x80004519, "EVIOCGLED"},      {0x8000451a, "EVIOCGSND"},       {0x8000451b, "EVIOCGSW"},
    {0x80004804, "HIDIOCGRAWNAME"}, {0x80004805, "HIDIOCGRAWPHYS"},  {0x80004806, "HIDIOCGNAME"},
    {0x80004808, "HIDIOCGRAWUNIQ"}, {0x80004812, "HIDIOCGPHYS"},     {0xc0004806, "HIDIOCSFEATURE"},
    {0xc0004807, "HIDIOCGFEATURE"}, {0xc0004809, "HIDIOCSINPUT"},    {0xc000480a, "HIDIOCGINPUT"},
    {0xc000480b, "HIDIOCSOUTPUT"},  {0xc000480c, "HIDIOCGOUTPUT"},   {0x80006a13, "JSIOCGNAME"},
    {0x8000552c, "UI_GET_SYSNAME"}, {0x40006b00, "SPI_IOC_MESSAGE"},
};

__attribute__((format(printf, 2, 3))) static const char *make_name(struct decoding *decoding,
                                                                   const char *format, ...)
{
    char name[LONGEST_NAME];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(name, sizeof(name), format, arguments);
    va_end(arguments);
    return (const char *)arena_copy(&decoding->arena, name, strlen(name) + 1);
}

static const char *name_with_size(struct decoding *decoding, uint32_t request)
{
    uint32_t size = request >> SIZE_SHIFT & SIZE_BITS, base = request - (size << SIZE_SHIFT);

    for (size_t i = 0; i < ARRAY_SIZE(sized_requests); i++)
        if (sized_requests[i].request == base)
            return make_name(decoding, "%s(%u)", sized_requests[i].name, size);
    if (base - EVENT_BITS >= EVENT_TYPES)
        return NULL;

    const struct value *type = decode_number_as(decoding, "input_event_type", base - EVENT_BITS);

    if (type && type->count)
        return make_name(decoding, "EVIOCGBIT(%s, %u)", type->constants[0]->name, size);
    return make_name(decoding, "EVIOCGBIT(%#x, %u)", base - EVENT_BITS, size);
}

static const char *name_by_parts(struct decoding *decoding, uint32_t request)
{
    static const char directions[][24] = {"_IOC_NONE", "_IOC_WRITE", "_IOC_READ",
                                          "_IOC_READ|_IOC_WRITE"};

    return make_name(decoding, "_IOC(%s, %#x, %#x, %#x)", directions[request >> DIRECTION_SHIFT],
                     request >> 8 & 0xff, request & 0xff, request >> SIZE_SHIFT & SIZE_BITS);
}

/* Where the descriptor was not captured, anything that takes the request passes for a terminal. */
static bool is_terminal(struct decoding *decoding, int32_t fd)
{
    const struct decoded_descriptor *descriptor = decoding_descriptor(decoding, fd)->descriptor;

    if (descriptor && descriptor->info.mode)
        return S_ISCHR(descriptor->info.mode) && descriptor->info.device_major != SOUND_MAJOR;
    return fd >= 0 && decoding->result != -ENOTTY && decoding->result != -EBADF;
}

/* A number that several drivers use has all their names. */
static const char *listed_name(struct decoding *decoding, uint32_t request, int32_t fd)
{
    size_t count;
    const struct catalog_entry *entries =
        catalog_choose(constant_set_find(decoding->abi, "ioctl_request"), request, &count);

    if (!count)
        return NULL;
    if (request >= FIRST_SHARED_WITH_SOUND && request <= LAST_SHARED_WITH_SOUND &&
        is_terminal(decoding, fd))
        return node_names + entries[count - 1].name;

    const char *name = node_names + entries[0].name;

    for (size_t i = 1; i < count; i++)
        name = make_name(decoding, "%s or %s", name, node_names + entries[i].name);
    return name;
}

DECODER(ioctl_request)
{
    uint32_t request = (uint32_t)value->raw;
    struct constant *constant = arena_alloc(&decoding->arena, sizeof(*constant));
    const struct constant **list = arena_alloc(&decoding->arena, sizeof(*list));

    constant->value = request;
    constant->name = listed_name(decoding, request, (int32_t)operands[0]);
    if (!constant->name)
        constant->name = name_with_size(decoding, request);
    if (!constant->name)
        constant->name = name_by_parts(decoding, request);
    *list = constant;
    value->constants = list;
    value->count = 1;
    value->unnamed = 0;
    return value;
}
