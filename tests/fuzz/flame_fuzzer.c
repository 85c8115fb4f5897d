/* Lines of frames between semicolons. No name may add markup, or bytes that XML forbids. */
#include <stdlib.h>

#include "base/escape.h"
#include "view/flame.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t count_of(const struct text *text, char character)
{
    size_t count = 0;

    for (size_t i = 0; i < text->length; i++)
        count += text->data[i] == character;
    return count;
}

static struct text draw_one_frame(bool with_child)
{
    struct flame flame = {0};
    struct text svg = {0};

    flame_count(with_child ? flame_descend(&flame, &flame.root, FLAME_USER, "f", 1) : &flame.root,
                1);
    flame_add_svg(&svg, &flame, false);
    flame_free(&flame);
    return svg;
}

static void check(struct text *svg, size_t frames)
{
    struct text bare = draw_one_frame(false);
    struct text one = draw_one_frame(true);
    const char *text = text_string(svg);
    const char *script = strstr(text, "<script>");

    for (const char *mark = "<>\"'\n"; *mark; mark++)
        if (count_of(svg, *mark) !=
            count_of(&bare, *mark) + frames * (count_of(&one, *mark) - count_of(&bare, *mark)))
            abort();
    for (size_t i = 0; i < svg->length; i++)
        if (((uint8_t)text[i] < ' ' && text[i] != '\n') ||
            (text[i] == '&' && text[i + 1] != '#' && text + i < script))
            abort();
    if (!utf8_is_valid(text, svg->length) || strstr(text, "\xef\xbf\xbe") ||
        strstr(text, "\xef\xbf\xbf"))
        abort();
    text_free(&bare);
    text_free(&one);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct flame flame = {0};
    struct flame_node *node = &flame.root;
    struct text svg = {0};
    size_t start = 0;

    size = MIN(size, 8192); /* so that no frame is too narrow to be drawn */
    for (size_t i = 0; i <= size; i++) {
        if (i < size && data[i] != ';' && data[i] != '\n')
            continue;
        node = flame_descend(&flame, node, i % 4, (const char *)data + start, i - start);
        start = i + 1;
        if (i == size || data[i] == '\n') {
            flame_count(node, i);
            node = &flame.root;
        }
    }
    flame_sort(&flame.root);
    flame_add_svg(&svg, &flame, false);
    check(&svg, flame.nodes.count);
    flame_add_folded(&svg, &flame, true);
    text_free(&svg);
    flame_free(&flame);
    return 0;
}
