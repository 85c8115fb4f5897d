/* A type, read alike from DWARF or BTF. */
#pragma once

#include "base/text.h"
#include "tracefs/probe/target.h"

enum type_kind {
    TYPE_VOID,
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_ENUM,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_UNION,
    TYPE_FUNCTION,
    TYPE_OTHER,
    /* The kinds from here on stand for their inner type. */
    TYPE_TYPEDEF,
    TYPE_QUALIFIER, /* its name is "const" or "volatile", or NULL */
};

struct type {
    enum type_kind kind;
    const char *name; /* or NULL */
    uint64_t size;    /* 0 for an array, a typedef or a qualifier: see type_size() */
    uint64_t count;   /* of an array's elements; 0 if unknown */
    bool is_signed, is_character, is_reference, is_class;
    bool is_user_memory;   /* a qualifier that is the kernel's __user */
    const char *member_of; /* the class, for a C++ pointer to a member, which is TYPE_OTHER */
    bool is_declaration;   /* a struct whose members are not known here */

    const struct btf *btf; /* NULL for DWARF */
    uint32_t id;
    Dwarf_Die die;
    unsigned dimension; /* which of the DIE's subranges, in an array of arrays */
};

/* A member of a struct, a parameter of a function, or an enumerator. */
struct member {
    const char *name; /* or NULL */
    struct type type;
    uint64_t bit_offset;
    uint32_t bit_size;  /* 0 unless it is a bitfield */
    bool is_base;       /* a class that this one derives from */
    bool is_virtual;    /* a virtual base, whose offset only the most derived class decides */
    bool is_artificial; /* the compiler added it: `this`, or the pointer to a vtable */
    uint32_t alignment; /* from alignas; or 0 */
    int64_t value;
};

/* What the type points to, holds, returns or stands for. */
struct type type_inner(const struct type *type);
/* The members, parameters or enumerators, for the caller to free. */
struct member *type_members(const struct type *type, size_t *count);

/* The type without its typedefs and qualifiers. */
struct type type_plain(struct type type);
uint64_t type_size(struct type type);

static inline bool type_is_record(const struct type *type)
{
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

/* The name as perf probe prints it: "struct sock*", "char[]". */
void type_add_brief_name(struct text *text, struct type type);
/* The type as C declares it, in the parts before and after the name: "int (*" and ")(void)". */
void type_add_declaration(struct text *before, struct text *after, struct type type);

/*
 * The definition of "sock", "struct sock", "union x" or a typedef of one. A kernel's BTF is asked
 * before its DWARF, unless -k named a file.
 */
int type_find_record(struct target *target, const char *name, struct type *type,
                     struct error *error);

/* The plain type; for a struct that its unit only declares, another unit's definition if any. */
struct type type_complete(struct target *target, struct type type);

/*
 * The members of a whole object, for the caller to free: as type_members(), but with every virtual
 * base, direct or not, at its offset. That is UNKNOWN_OFFSET if the debuginfo does not settle it.
 */
struct member *class_members(struct target *target, const struct type *class, size_t *count);
#define UNKNOWN_OFFSET UINT64_MAX

/* The bytes that a member takes. A base's own virtual bases lie elsewhere, and do not count. */
uint64_t class_member_size(struct target *target, const struct member *member);

/* What a target defines outside its functions. Zeroed is empty; free `items` when done. */
struct catalog_entries {
    struct catalog_entry {
        const char *name; /* with its namespaces; a struct without one has its typedef's */
        struct type type;
        Dwarf_Die variable;
    } * items;
    size_t count;
};

/* Adds its structs, unions, enums and typedefs by name; one that many units define comes once. */
int catalog_of_types(struct target *target, struct catalog_entries *types, struct error *error);
/* The same for its variables, with `statics` also those that are private to their files. */
int catalog_of_variables(struct target *target, bool statics, struct catalog_entries *variables,
                         struct error *error);

/* A struct's members as the compiler must place them. */
struct packing {
    struct member *members; /* `alignment` is what each needs */
    size_t count;
    size_t first, end;  /* those that may move: not a base, a vptr or a flexible array */
    uint64_t start;     /* in bits, of the first that may */
    uint64_t alignment; /* of the struct */
    uint64_t size;      /* with the members in this order */
    uint64_t used;      /* the bytes that the members fill */
    uint64_t padding;   /* after the last */
    bool is_packed;     /* by an attribute */
    bool drops_padding; /* it has unnamed bitfields, of which the debuginfo says nothing */
    uint64_t *sizes, *own_alignments; /* by member: in bytes, and without any attribute */
    size_t *order;                    /* the members' indexes, in the order that `size` is for */
};

/* Fails for a union, and where the debuginfo leaves a size or an offset open. */
int packing_read(struct target *target, const struct type *record, struct packing *packing,
                 struct error *error);
/* Finds the smallest order that it can; with `moves_few`, by moving few members. */
void packing_shrink(struct packing *packing, bool moves_few);
/* The members in that order, at their new offsets, for the caller to free. */
struct member *packing_members(const struct packing *packing);
void packing_free(struct packing *packing);

struct type type_from_btf(const struct btf *btf, uint32_t id);
struct type type_btf_inner(const struct type *type);
struct member *type_btf_members(const struct type *type, size_t *count);

struct type type_from_die(Dwarf_Die die);
/* The type that a variable has, or that a function returns. */
struct type type_of_die(Dwarf_Die *die);
struct type type_dwarf_inner(const struct type *type);
struct member *type_dwarf_members(const struct type *type, size_t *count);
