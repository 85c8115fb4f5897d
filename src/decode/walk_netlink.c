/* Netlink's lists of messages and attributes, and their payloads. */
#include <ctype.h>
#include <linux/netlink.h>

#include "decode/walk.h"
#include "record/chunks.h"
#include "record/netlink.h"

struct attribute_list {
    const uint8_t *bytes;
    size_t offset; /* of the current attribute; all before it could be read */
    uint16_t type; /* of that one, without its flags */
    unsigned depth;
    struct attribute_list *outer;
};

static size_t stated_length(const struct value_bytes *place)
{
    return place->length + place->unread;
}

static struct value_bytes part_of(const struct value_bytes *whole, size_t offset, size_t length)
{
    size_t start = MIN(offset, whole->length), present = MIN(length, whole->length - start);

    return (struct value_bytes){whole->bytes + start, present, whole->address + offset,
                                .unread = (uint32_t)(length - present)};
}

struct value *decoding_unreadable(struct decoding *decoding, uint64_t address)
{
    struct value *value = decoding_value(decoding, VALUE_ADDRESS, address);

    value->flags = VALUE_UNREADABLE;
    return value;
}

static struct value *plain_bytes(struct type_walk *walk, const struct value_bytes *place)
{
    if (place->unread && place->length <= walk->public.options.string_limit)
        return decoding_unreadable(&walk->public, place->address);

    struct value *value = decoding_buffer(&walk->public, place->bytes, stated_length(place));

    value->flags |= VALUE_BINARY;
    return value;
}

static struct value *payload_as(struct type_walk *walk, uint32_t index,
                                const struct value_bytes *place)
{
    struct value_bytes own = *place;

    if (!stated_length(place))
        return NULL;
    while (type_nodes[index].code == TYPE_SWITCH)
        index = walk_choose(walk, &type_nodes[index]);
    if (stated_length(place) < type_nodes[index].size || walk->effort <= 0)
        return plain_bytes(walk, place);
    if (place->length < type_nodes[index].size)
        return decoding_unreadable(&walk->public, place->address);

    struct value *value = walk_type(walk, index, &own);

    if (value)
        return value;
    return own.is_missing && own.unread ? decoding_unreadable(&walk->public, place->address)
                                        : plain_bytes(walk, place);
}

struct value *walk_payload(struct type_walk *walk, const struct type_node *type,
                           struct value_bytes *place)
{
    return payload_as(walk, type->inner, place);
}

static struct value *attribute_type(struct type_walk *walk, uint32_t set, uint16_t number)
{
    struct value *value =
        decoding_value(&walk->public, VALUE_CONSTANTS, number & ATTRIBUTE_TYPE_MASK);

    value->size = sizeof(number);
    value->form = FORM_attribute_type;
    walk_name_constants(walk, value, &constant_sets[set]);
    if (number != value->raw) {
        const struct value *flags =
            decode_number_as(&walk->public, "attribute_flags", number - value->raw);

        decoding_prefix_names(&walk->public, value, flags, number);
    }
    return value;
}

static struct value *walk_attribute(struct type_walk *walk, const struct type_node *type,
                                    const struct value_bytes *place)
{
    struct value *attribute = decoding_value(&walk->public, VALUE_STRUCT, 0);
    struct value_bytes payload =
        part_of(place, ATTRIBUTE_HEADER_SIZE, stated_length(place) - ATTRIBUTE_HEADER_SIZE);
    struct nlattr header;

    memcpy(&header, place->bytes, sizeof(header));
    value_append(attribute, "nla_len",
                 decoding_value(&walk->public, VALUE_UNSIGNED, header.nla_len));
    value_append(attribute, "nla_type", attribute_type(walk, type->max, header.nla_type));
    walk->attributes->type = header.nla_type & ATTRIBUTE_TYPE_MASK;
    walk->attributes->offset = (size_t)(place->bytes - walk->attributes->bytes);
    walk->structs[++walk->depth] = payload;
    value_append(attribute, "value", payload_as(walk, type->inner, &payload));
    walk->depth--;
    walk->effort -= 3 * EFFORT_OF_A_VALUE;
    return attribute;
}

/* A payload that has stayed bytes is `data`, not `value`. */
static struct value *walk_part(struct type_walk *walk, const struct type_node *type,
                               struct value_bytes *place)
{
    struct value *part = type->code == TYPE_ATTRIBUTES ? walk_attribute(walk, type, place)
                                                       : walk_type(walk, type->inner, place);
    struct value *payload = value_field(part, "value");

    if (payload && (payload->flags & VALUE_BINARY || payload->kind == VALUE_ADDRESS))
        payload->name = "data";
    return part;
}

/* Each part starts with its length, in `width` bytes. One that is too small ends the list. */
static struct value *walk_parts(struct type_walk *walk, const struct type_node *type,
                                const struct value_bytes *place, unsigned width)
{
    size_t total = stated_length(place), header = type->size, offset = 0;

    if (!place->bytes || place->length < header)
        return NULL;

    struct value *list = decoding_value(&walk->public, VALUE_ARRAY, 0), **end = &list->children;

    list->form = FORM_netlink_parts;
    while (offset < total && !(list->flags & VALUE_CUT)) {
        struct value_bytes rest = part_of(place, offset, total - offset);

        if (total - offset < header) {
            *end = plain_bytes(walk, &rest);
            offset = total;
        } else if (rest.length < header) {
            value_ends_unreadable(list, rest.address);
        } else if (list->count >= walk->public.options.array_limit || walk->effort <= 0) {
            list->flags |= VALUE_CUT;
        } else {
            uint64_t length = read_number(rest.bytes, width, false);
            struct value_bytes part = part_of(&rest, 0, MIN(MAX(length, header), total - offset));

            offset = length < header ? total : offset + netlink_align(stated_length(&part));
            *end = walk_part(walk, type, &part);
        }
        if (*end) {
            end = &(*end)->next;
            list->count++;
        }
    }
    return list;
}

struct value *walk_attributes(struct type_walk *walk, const struct type_node *type,
                              struct value_bytes *place)
{
    struct attribute_list list = {place->bytes, .depth = walk->depth + 1,
                                  .outer = walk->attributes};

    walk->attributes = &list;

    struct value *value = walk_parts(walk, type, place, sizeof(uint16_t));

    walk->attributes = list.outer;
    return value;
}

struct value *walk_messages(struct type_walk *walk, const struct type_node *type,
                            struct value_bytes *place)
{
    return walk_parts(walk, type, place, type->count);
}

static uint64_t text_key(const void *text, size_t most)
{
    return hash_bytes(text, strnlen(text, most), 0);
}

/* The text of the latest attribute of that type that has any, before the current one. */
static uint64_t sibling_text(struct type_walk *walk, unsigned depth, uint64_t type)
{
    const struct attribute_list *list = walk->attributes;
    struct nlattr header;
    uint64_t key = 0;

    while (list->depth != depth)
        list = list->outer;
    for (size_t at = 0; at < list->offset && walk->effort-- > 0;
         at += netlink_align(header.nla_len)) {
        memcpy(&header, list->bytes + at, sizeof(header));
        if ((header.nla_type & ATTRIBUTE_TYPE_MASK) == type &&
            header.nla_len > ATTRIBUTE_HEADER_SIZE)
            key = text_key(list->bytes + at + ATTRIBUTE_HEADER_SIZE,
                           header.nla_len - ATTRIBUTE_HEADER_SIZE);
    }
    return key;
}

const char *decoding_generic_family(struct decoding *decoding, uint64_t id)
{
    struct type_walk *walk = CONTAINER_OF(decoding, struct type_walk, public);
    const struct netlink_family *family = walk->families ? chunk_data(walk->families) : NULL;
    size_t left = family ? walk->families->length / sizeof(*family) : 0;

    if (id == NLMSG_MIN_TYPE)
        return "nlctrl";
    for (; left && walk->effort-- > 0; left--, family++) {
        if (family->id != id)
            continue;

        char *name = arena_alloc(&decoding->arena, sizeof(family->name) + 1);

        /* Formats take the name of a constant for harmless, and this may come from a file. */
        for (size_t i = 0; i < sizeof(family->name) && family->name[i]; i++) {
            char byte = family->name[i];

            name[i] = isascii(byte) && (isalnum(byte) || strchr("-. ", byte)) ? byte : '_';
        }
        return name;
    }
    return NULL;
}

uint64_t walk_evaluate_netlink(struct type_walk *walk, const struct expression_node *node)
{
    if (node->code == EXPRESSION_ATTRIBUTE_TYPE)
        return walk->attributes->type;
    if (node->code == EXPRESSION_SIBLING)
        return sibling_text(walk, walk->base + node->depth, node->value);

    const char *name = decoding_generic_family(&walk->public, walk_evaluate(walk, node->left));

    return name ? text_key(name, strlen(name)) : 0;
}

size_t value_stated_length(const struct value *buffer)
{
    return buffer->flags & VALUE_UNREADABLE ? buffer->raw : buffer->count;
}

struct value *decode_payload_as(struct decoding *decoding, const char *type,
                                const struct value *buffer, size_t offset, size_t length)
{
    struct type_walk *walk = CONTAINER_OF(decoding, struct type_walk, public);
    struct value_bytes whole = {buffer->bytes, buffer->count, .address = buffer->address};
    struct value_bytes place = part_of(&whole, offset, length);
    unsigned base = walk->base, depth = walk->depth;

    if (depth + 1 + STRUCT_DEPTH_LIMIT > ARRAY_SIZE(walk->structs))
        return plain_bytes(walk, &place);
    walk->base = walk->depth = depth + 1;

    struct value *value = payload_as(walk, type_find(decoding->abi, type), &place);

    walk->base = base;
    walk->depth = depth;
    return value;
}

void decoding_prefix_names(struct decoding *decoding, struct value *value,
                           const struct value *prefix, uint64_t whole)
{
    const struct constant **names =
        arena_alloc(&decoding->arena, (prefix->count + value->count) * sizeof(*names));

    for (uint32_t i = 0; i < prefix->count + value->count; i++)
        names[i] = i < prefix->count ? prefix->constants[i] : value->constants[i - prefix->count];
    value->constants = names;
    value->count += prefix->count;
    value->raw = whole;
}
