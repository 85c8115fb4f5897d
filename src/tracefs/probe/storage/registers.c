/* Registers' names, and the calling conventions. */

#include "base/alloc.h"
#include "base/parse.h"
#include "tracefs/probe/storage.h"
#include "tracefs/probe/units.h"

enum {
    WORD = 8,
    ARM_STACK_POINTER = 31,
};

static const char *const amd64_names[] = {"%ax",  "%dx",  "%cx",  "%bx", "%si",  "%di",
                                          "%bp",  "%sp",  "%r8",  "%r9", "%r10", "%r11",
                                          "%r12", "%r13", "%r14", "%r15"};

const char *register_name(unsigned machine, uint64_t number, struct arena *arena)
{
    static const char *const i386_names[] = {"%ax", "%cx", "%dx", "%bx",
                                             "%sp", "%bp", "%si", "%di"};

    if (machine == EM_X86_64 && number < ARRAY_SIZE(amd64_names))
        return amd64_names[number];
    if (machine == EM_386 && number < ARRAY_SIZE(i386_names))
        return i386_names[number];
    if (machine == EM_AARCH64 && number <= ARM_STACK_POINTER)
        return number == ARM_STACK_POINTER ? "%sp" : probe_printf(arena, "%%x%u", (unsigned)number);
    return NULL;
}

const char *register_of_argument(unsigned machine, uint64_t index, struct arena *arena)
{
    static const unsigned amd64_order[] = {5, 4, 1, 2, 8, 9};

    if (machine == EM_X86_64 && index < ARRAY_SIZE(amd64_order))
        return register_name(machine, amd64_order[index], arena);
    return machine == EM_AARCH64 && index < 8 ? register_name(machine, index, arena) : NULL;
}

const char *register_from_assembler(unsigned machine, const char *name, struct arena *arena)
{
    uint64_t number;

    if (machine == EM_AARCH64 && (*name == 'x' || *name == 'w') &&
        parse_unsigned(name + 1, &number))
        return register_name(machine, number, arena);
    for (size_t i = 0; i < ARRAY_SIZE(amd64_names); i++) {
        const char *own = amd64_names[i] + 1;
        size_t length = strlen(own);
        bool narrowed = strncmp(name, own, length) == 0 && strlen(name) <= length + 1 &&
                        strchr(*own == 'r' ? "dwb" : "l", name[length]);
        bool widened = (*name == 'r' || *name == 'e') && strcmp(name + 1, own) == 0;
        bool low_byte = own[1] == 'x' && *name == *own && strcmp(name + 1, "l") == 0;

        if (narrowed || widened || low_byte)
            return amd64_names[i];
    }
    return NULL;
}

/* Whether a small struct travels in the ordinary registers. `budget` bounds the walk. */
static bool is_all_integers(struct type type, int *budget)
{
    type = type_plain(type);
    if (--*budget < 0 || type.kind == TYPE_FLOAT || type.kind == TYPE_OTHER || type.is_declaration)
        return false;
    if (type.kind == TYPE_ARRAY)
        return is_all_integers(type_inner(&type), budget);
    if (!type_is_record(&type))
        return true;

    size_t count;
    AUTO_FREE struct member *members = type_members(&type, &count);
    bool all = type.btf || unit_is_c(&type.die); /* C++ passes some classes by address */

    for (size_t i = 0; all && i < count; i++) {
        struct type member = type_plain(members[i].type);
        bool aligned = members[i].bit_size || !member.size || type_is_record(&member) ||
                       members[i].bit_offset / 8 % member.size == 0;

        all = aligned && is_all_integers(member, budget);
    }
    return all;
}

/* The registers and stack space that the parameters so far have taken. */
struct call_layout {
    struct probe_site *site;
    unsigned registers, floats;
    uint64_t stack;
    bool stack_unsure; /* a large struct there may need more alignment than its type tells */
    bool lost;         /* one was passed in a way that is not modelled here */
};

static struct fetch next_register(struct call_layout *call)
{
    return (struct fetch){.base = FETCH_TEXT,
                          .text = register_of_argument(call->site->target->machine,
                                                       call->registers++, call->site->arena)};
}

static struct storage next_slot(struct call_layout *call, uint64_t words)
{
    struct fetch slot = {
        .base = FETCH_TEXT, .text = "%sp", .offset = call->stack, .in_memory = true};

    call->stack += words * WORD;
    return storage_whole(slot);
}

static struct storage pass(struct call_layout *call, struct type type)
{
    bool arm = call->site->target->machine == EM_AARCH64;
    uint64_t words = (type.size + WORD - 1) / WORD;
    struct storage storage = {0};
    int budget = 4 * DEEPEST_NESTING;

    if (type.kind == TYPE_FLOAT && words == 1 && call->floats++ < 8)
        return storage;
    if (!arm && words > 2 && type_is_record(&type) && (type.btf || unit_is_c(&type.die))) {
        bool first = call->stack == WORD;

        call->stack_unsure = true;
        return first ? next_slot(call, words) : storage;
    }
    call->lost |=
        words > 2 || (words == 2 && !type_is_record(&type)) || !is_all_integers(type, &budget);
    if (call->lost)
        return storage;
    if (call->registers + words <= (arm ? 8U : 6U)) {
        for (; storage.count < words; storage.count++) {
            storage.pieces[storage.count] = next_register(call);
            storage.sizes[storage.count] = WORD;
        }
        return storage;
    }
    call->registers = arm ? 8 : call->registers;
    return call->stack_unsure ? storage : next_slot(call, words);
}

struct storage storage_of_parameter(struct probe_site *site, const struct type *function,
                                    size_t index)
{
    bool amd64 = site->target->machine == EM_X86_64;
    struct call_layout call = {.site = site, .stack = amd64 ? WORD : 0};
    struct type result = type_plain(type_inner(function));
    struct storage storage = {0};
    size_t count;
    AUTO_FREE struct member *parameters = type_members(function, &count);

    call.lost = index >= count || (!amd64 && site->target->machine != EM_AARCH64);
    if (amd64 && type_is_record(&result)) {
        int budget = 4 * DEEPEST_NESTING;

        /* A large result goes through a hidden first parameter. */
        call.registers = result.size > 2 * WORD;
        call.lost |= !call.registers && !is_all_integers(result, &budget);
    }
    for (size_t i = 0; i <= index && !call.lost; i++)
        storage = pass(&call, type_plain(parameters[i].type));
    return call.lost ? (struct storage){0} : storage;
}

struct storage storage_of_small_result(const struct probe_site *site, struct type type)
{
    unsigned machine = site->target->machine;
    int budget = 4 * DEEPEST_NESTING;

    if ((machine != EM_X86_64 && machine != EM_AARCH64) || type.size > 2 * WORD ||
        !is_all_integers(type, &budget))
        return (struct storage){0};
    return (struct storage){{{FETCH_TEXT, .text = "$retval"},
                             {FETCH_TEXT, .text = register_name(machine, 1, site->arena)}},
                            {WORD, WORD},
                            2};
}
