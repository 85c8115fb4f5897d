/*
 * generator DIR DESCRIPTION...
 *
 * Writes descriptions.c, forms.h, decoders.h and facts.txt. beautifiers/README.md has the language.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "roles.h"

struct exported {
    const char *name;
    uint32_t types[ABI_COUNT];
};

struct output {
    struct emitter emitter;
    struct exported *exports;
    size_t export_count;
    struct text facts;
};

static void export_type(struct output *output, struct parser *parser,
                        const struct declaration *declaration)
{
    struct token use[] = {*declaration->name, *declaration->name};
    size_t i = 0;

    use[1].kind = TOKEN_END;
    parser->at = (struct cursor){.token = use};

    /* Of a list of attributes only the names are exported: its payloads may need what is around. */
    struct set *set = parse_set(parser, declaration);
    struct type *type = set ? type_of_set(parser, set) : parse_type(parser);

    resolve_type(parser, type);
    while (i < output->export_count && !token_is(declaration->name, output->exports[i].name))
        i++;
    if (i == output->export_count)
        ARRAY_PUSH(output->exports, output->export_count)->name = declaration->name->text;
    output->exports[i].types[parser->abi] = emit_type(&output->emitter, parser, type);
    parser->at = (struct cursor){0};
}

/* A set whose name starts with an underscore is only a part of others. */
static bool is_shown_set(struct parser *parser, const struct declaration *declaration)
{
    return !token_is(declaration->keyword, "superseded") && parse_set(parser, declaration) &&
           declaration->name->text[0] != '_';
}

static void describe_abi(struct output *output, const struct sources *sources, enum abi abi)
{
    struct parser parser = {.sources = sources,
                            .abi = abi,
                            .word_size = abi == ABI_I386 ? 4 : 8,
                            .facts = &output->facts};

    parse_sets(&parser);
    for (const struct declaration *each = sources->first; each; each = each->next) {
        if (!(each->abis & 1U << abi))
            continue;
        if (token_is(each->keyword, "syscall"))
            emit_syscall(&output->emitter, &parser, each);
        else if (token_is(each->keyword, "request"))
            emit_request(&output->emitter, &parser, each);
        else if (token_is(each->keyword, "form"))
            names_add(&output->emitter.forms, each->name->text);
        else if (token_is(each->keyword, "superseded") && abi == 0)
            emit_superseded(&output->emitter, sources, each);
        else if (token_is(each->keyword, "labels"))
            emit_labels(&output->emitter, sources, each, abi);
        else if (token_is(each->keyword, "served"))
            emit_served(&output->emitter, sources, each, abi);
        else if (each->is_exported || is_shown_set(&parser, each))
            export_type(output, &parser, each);
    }
}

static int compare_exports(const void *a, const void *b)
{
    return strcmp(((const struct exported *)a)->name, ((const struct exported *)b)->name);
}

static void add_array(struct text *out, const char *declaration, struct text *rows)
{
    text_printf(out, "\nconst %s = {\n%s};\n", declaration, text_string(rows));
}

static void add_lookups(struct text *out, struct output *output)
{
    struct text rows = {0};

    if (output->export_count)
        qsort(output->exports, output->export_count, sizeof(*output->exports), compare_exports);
    for (size_t i = 0; i < output->export_count; i++) {
        text_printf(&rows, "{%u,{", emit_string(&output->emitter, output->exports[i].name));
        for (int abi = 0; abi < ABI_COUNT; abi++)
            text_printf(&rows, "%u,", output->exports[i].types[abi]);
        text_add(&rows, "}},\n");
    }
    add_array(out, "struct named_type named_types[]", &rows);
    text_printf(out, "const size_t named_type_count = %zu;\n", output->export_count);
    rows.length = 0;
    for (int abi = 0; abi < ABI_COUNT; abi++) {
        text_add_char(&rows, '{');
        for (int number = 0; number < CALL_COLUMNS; number++)
            text_printf(&rows, "%u,", output->emitter.syscall_indexes[abi][number]);
        text_add(&rows, "},\n");
    }
    add_array(out, "uint16_t syscall_indexes[ABI_COUNT][CALL_COLUMNS]", &rows);
    rows.length = 0;
    emit_classes(&rows);
    add_array(out, "struct syscall_class syscall_classes[]", &rows);
}

static char *tables_source(struct output *output)
{
    struct emitter *emitter = &output->emitter;
    struct text out = {0};

    text_add(&out, "#include \"forms.h\"\n#include \"abi/constants.h\"\n"
                   "#include \"abi/generated.h\"\n#include \"abi/nodes.h\"\n"
                   "#include \"abi/subcalls.h\"\n\n"
                   "#define START 1\n");
    add_lookups(&out, output);
    text_add(&emitter->aliases, "{0},\n");
    add_array(&out, "struct syscall_alias syscall_aliases[]", &emitter->aliases);
    text_add(&emitter->superseded, "{\"\",\"\"},\n");
    add_array(&out, "struct superseded_syscall superseded_syscalls[]", &emitter->superseded);
    text_add(&emitter->served, "{0,\"\",\"\"},\n");
    add_array(&out, "struct served_syscall served_syscalls[]", &emitter->served);
    add_array(&out, "char argument_labels[]", &emitter->labels);
    add_array(&out, "struct multiplexer multiplexers[MULTIPLEXERS]", &emitter->multiplexers);
    add_array(&out, "struct syscall all_syscalls[]", &emitter->syscalls.rows);
    add_array(&out, "struct request_shape request_shapes[]", &emitter->shapes.rows);
    add_array(&out, "struct syscall_argument all_syscall_arguments[]", &emitter->arguments.rows);
    add_array(&out, "struct plan_op syscall_plans[]", &emitter->plans.rows);
    text_printf(&out, "const size_t syscall_plan_count = %u;\n", emitter->plans.count);
    add_array(&out, "struct type_node type_nodes[]", &emitter->types.rows);
    add_array(&out, "struct member_node member_nodes[]", &emitter->members.rows);
    add_array(&out, "struct choice_node choice_nodes[]", &emitter->choices.rows);
    add_array(&out, "struct expression_node expression_nodes[]", &emitter->expressions.rows);
    add_array(&out, "struct constant all_constants[]", &emitter->constants.rows);
    add_array(&out, "struct set_entry set_entries[]", &emitter->entries.rows);
    add_array(&out, "struct catalog_entry catalog_entries[]", &emitter->catalogs.rows);
    add_array(&out, "struct constant_set constant_sets[]", &emitter->sets.rows);
    add_array(&out, "char node_names[]", &emitter->strings.rows);
    return text_take(&out);
}

static char *list_header(const char *macro, const struct names *names, const char *rest)
{
    struct text out = {0};

    text_printf(&out, "#pragma once\n\n#define %s(X)", macro);
    for (size_t i = 0; i < names->count; i++)
        text_printf(&out, " \\\n    X(%s)", names->items[i]);
    text_printf(&out, "\n%s", rest);
    return text_take(&out);
}

static void write_if_changed(const char *dir, const char *name, const char *contents)
{
    AUTO_FREE char *path = xasprintf("%s/%s", dir, name);
    size_t length;
    AUTO_FREE char *old = file_read(&length, "%s", path);

    if (!old || strcmp(old, contents) != 0) {
        FILE *file = fopen(path, "we");

        if (!file || fputs(contents, file) < 0 || fclose(file) != 0) {
            perror(path);
            exit(1);
        }
    }
}

int main(int argc, char **argv)
{
    struct output *output = xcalloc(1, sizeof(*output));
    struct sources sources = {0};

    if (argc < 3) {
        fprintf(stderr, "usage: %s DIR DESCRIPTION...\n", argv[0]);
        return 2;
    }
    for (int i = 2; i < argc; i++)
        sources_add(&sources, argv[i]);
    emitter_init(&output->emitter);
    for (int abi = 0; abi < ABI_COUNT; abi++)
        describe_abi(output, &sources, (enum abi)abi);
    sources_check_extensions(&sources);
    write_if_changed(argv[1], "descriptions.c", tables_source(output));
    write_if_changed(argv[1], "forms.h",
                     list_header("FOR_EACH_FORM", &output->emitter.forms,
                                 "\n#define FORM_ENUMERATOR(name) FORM_##name,\n"
                                 "enum form { FORM_NONE, FOR_EACH_FORM(FORM_ENUMERATOR) "
                                 "FORM_COUNT };\n"));
    write_if_changed(argv[1], "decoders.h",
                     list_header("FOR_EACH_DECODER", &output->emitter.decoders, ""));
    write_if_changed(argv[1], "facts.txt", text_string(&output->facts));
    return 0;
}
