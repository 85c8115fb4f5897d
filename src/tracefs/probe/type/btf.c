#include <bpf/btf.h>

#include "base/alloc.h"
#include "tracefs/probe/type.h"

static const char *name_at(const struct btf *btf, uint32_t offset)
{
    const char *name = btf__name_by_offset(btf, offset);

    return name && *name ? name : NULL;
}

static enum type_kind kind_of(const struct btf_type *found)
{
    static const enum type_kind kinds[] = {
        [BTF_KIND_INT] = TYPE_INTEGER,         [BTF_KIND_FLOAT] = TYPE_FLOAT,
        [BTF_KIND_ENUM] = TYPE_ENUM,           [BTF_KIND_ENUM64] = TYPE_ENUM,
        [BTF_KIND_PTR] = TYPE_POINTER,         [BTF_KIND_ARRAY] = TYPE_ARRAY,
        [BTF_KIND_STRUCT] = TYPE_STRUCT,       [BTF_KIND_UNION] = TYPE_UNION,
        [BTF_KIND_FUNC_PROTO] = TYPE_FUNCTION, [BTF_KIND_TYPEDEF] = TYPE_TYPEDEF};
    unsigned kind = btf_kind(found);

    if (btf_is_fwd(found))
        return btf_kflag(found) ? TYPE_UNION : TYPE_STRUCT;
    if (kind == BTF_KIND_UNKN || (kind < ARRAY_SIZE(kinds) && kinds[kind]))
        return kinds[kind];
    return btf_is_mod(found) ? TYPE_QUALIFIER : TYPE_OTHER;
}

struct type type_from_btf(const struct btf *btf, uint32_t id)
{
    const struct btf_type *found = btf__type_by_id(btf, id);

    if (!found)
        return (struct type){0};

    struct type type = {
        .kind = kind_of(found), .name = name_at(btf, found->name_off), .btf = btf, .id = id};

    type.is_declaration = btf_is_fwd(found);
    if (type.kind == TYPE_POINTER)
        type.size = sizeof(uint64_t);
    else if (type.kind == TYPE_ARRAY)
        type.count = btf_array(found)->nelems;
    else if (type.kind < TYPE_FUNCTION && !type.is_declaration)
        type.size = found->size;
    if (type.kind == TYPE_INTEGER) {
        type.is_signed = btf_int_encoding(found) & BTF_INT_SIGNED;
        type.is_character = type.name && type.size == 1 && strstr(type.name, "char");
    } else if (type.kind == TYPE_ENUM) {
        type.is_signed = btf_kflag(found);
    } else if (type.kind == TYPE_QUALIFIER) {
        type.is_user_memory = type.name && strcmp(type.name, "user") == 0;
        type.name = btf_is_const(found) ? "const" : btf_is_volatile(found) ? "volatile" : NULL;
    }
    return type;
}

struct type type_btf_inner(const struct type *type)
{
    const struct btf_type *found = btf__type_by_id(type->btf, type->id);

    return type_from_btf(type->btf,
                         type->kind == TYPE_ARRAY ? btf_array(found)->type : found->type);
}

static struct member read_member(const struct type *type, const struct btf_type *found, uint32_t i)
{
    const struct btf *btf = type->btf;

    if (btf_is_enum64(found))
        return (struct member){.name = name_at(btf, btf_enum64(found)[i].name_off),
                               .value = (int64_t)btf_enum64_value(&btf_enum64(found)[i])};
    if (btf_is_enum(found))
        return (struct member){.name = name_at(btf, btf_enum(found)[i].name_off),
                               .value = type->is_signed
                                            ? (int64_t)btf_enum(found)[i].val
                                            : (int64_t)(uint32_t)btf_enum(found)[i].val};
    if (btf_is_func_proto(found))
        return (struct member){.name = name_at(btf, btf_params(found)[i].name_off),
                               .type = type_from_btf(btf, btf_params(found)[i].type)};
    return (struct member){.name = name_at(btf, btf_members(found)[i].name_off),
                           .type = type_from_btf(btf, btf_members(found)[i].type),
                           .bit_offset = btf_member_bit_offset(found, i),
                           .bit_size = btf_member_bitfield_size(found, i)};
}

struct member *type_btf_members(const struct type *type, size_t *count)
{
    const struct btf_type *found = btf__type_by_id(type->btf, type->id);
    struct member *members = NULL;

    for (uint32_t i = 0; i < btf_vlen(found) && !type->is_declaration; i++) {
        struct member member = read_member(type, found, i);

        /* A last parameter of no type is "...". */
        if (type->kind != TYPE_FUNCTION || member.type.kind != TYPE_VOID)
            *ARRAY_PUSH(members, *count) = member;
    }
    return members;
}
