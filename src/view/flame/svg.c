/* Each frame is an inner <svg>, which clips its label and is placed in percent of any width. */
#include "view/flame.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/affix.h"
#include "view/histogram.h"

#define NARROWEST 0.00002 /* of the whole; narrower frames only make the file slow */

enum {
    ROW_HEIGHT = 18,
    HEADER_HEIGHT = 64,
    FOOTER_HEIGHT = 10,
};

struct flame_svg {
    struct text *text;
    bool by_time;
    double whole;
    unsigned deepest;
};

static void add_xml_text(struct text *text, const char *name)
{
    for (; *name; name++) {
        /* U+FFFE and U+FFFF are not XML. */
        if (starts_with(name, "\xef\xbf") && (name[2] == '\xbe' || name[2] == '\xbf')) {
            text_add(text, "&#xfffd;");
            name += 2;
        } else if (strchr("<>&\"'", *name)) {
            text_printf(text, "&#%d;", *name);
        } else {
            text_add_char(text, *name);
        }
    }
}

static double share_of(const struct flame_svg *drawing, const struct flame_node *node)
{
    return (double)flame_weight_of(node, drawing->by_time) / drawing->whole;
}

static void measure(struct flame_svg *drawing, const struct flame_node *node)
{
    drawing->deepest = MAX(drawing->deepest, node->depth);
    for (const struct flame_node *child = node->children; child; child = child->sibling)
        if (share_of(drawing, child) >= NARROWEST)
            measure(drawing, child);
}

/* A hue for the kind, varied by the name so that neighbours differ. */
static void add_color(struct text *text, const struct flame_node *node, const char *name)
{
    static const struct {
        unsigned hue, spread, saturation;
    } palettes[] = {
        [FLAME_TASK] = {200, 30, 15},
        [FLAME_USER] = {12, 40, 88},
        [FLAME_KERNEL] = {95, 45, 50},
        [FLAME_LEAF] = {190, 35, 75},
    };
    unsigned hash = (unsigned)hash_bytes(name, strlen(name), 0);

    text_printf(text, "hsl(%u,%u%%,%u%%)",
                palettes[node->kind].hue + hash % palettes[node->kind].spread,
                palettes[node->kind].saturation, 66 + (hash >> 16) % 12);
}

static void draw(const struct flame_svg *drawing, const struct flame_node *node, double start)
{
    struct text *text = drawing->text;
    const char *name = node->parent ? node->name : "all";
    double share = share_of(drawing, node);

    text_printf(text, "<svg x=\"%.7f%%\" y=\"%u\" width=\"%.7f%%\" height=\"%d\"><title>",
                100 * start, HEADER_HEIGHT + (drawing->deepest - node->depth) * ROW_HEIGHT,
                100 * share, ROW_HEIGHT - 1);
    add_xml_text(text, name);
    text_add(text, " (");
    if (node->time) {
        format_duration(text, (double)node->time);
        text_add(text, ", ");
    }
    text_printf(text,
                "count %" PRIu64 ", %.2f%%)</title><rect width=\"100%%\" height=\"100%%\" fill=\"",
                node->count, 100 * share);
    add_color(text, node, name);
    text_add(text, "\"/><text x=\"4\" y=\"13\">");
    add_xml_text(text, name);
    text_add(text, "</text></svg>\n");
    for (const struct flame_node *child = node->children; child; child = child->sibling) {
        if (share_of(drawing, child) >= NARROWEST)
            draw(drawing, child, start);
        start += share_of(drawing, child);
    }
}

/* This is drawn after the frames, since it stays over them while they scroll. */
static void add_header(struct text *text, bool by_time, const char *hint, uint64_t lost)
{
    char warning[128] = "";

    if (lost)
        snprintf(warning, sizeof(warning),
                 "<tspan dx=\"16\" fill=\"#c00\" font-weight=\"bold\">LOST %" PRIu64
                 " events, which are not drawn</tspan>",
                 lost);
    text_printf(text,
                "<g id=\"header\"><rect width=\"100%%\" height=\"%d\" fill=\"#fff\"/>\n"
                "<text x=\"8\" y=\"24\" font-size=\"16\">Flame graph by %s%s</text>\n"
                "<text id=\"status\" x=\"8\" y=\"50\">%s</text>\n"
                "<foreignObject x=\"30%%\" width=\"70%%\" height=\"40\">"
                "<div xmlns=\"http://www.w3.org/1999/xhtml\"><span id=\"matched\"></span> "
                "<input id=\"search\" type=\"search\" placeholder=\"Search (regular expression)\" "
                "size=\"28\"/></div></foreignObject></g>\n",
                HEADER_HEIGHT - 2, by_time ? "time in syscalls" : "count", warning, hint);
}

void flame_add_svg(struct text *text, const struct flame *flame, bool by_time)
{
    struct flame_svg drawing = {text, by_time, (double)flame_weight_of(&flame->root, by_time), 0};

    if (drawing.whole > 0)
        measure(&drawing, &flame->root);
    text_printf(
        text,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\" "
        "font-family=\"sans-serif\" font-size=\"12\">\n"
        "<style>#frames svg{cursor:pointer} #frames text{pointer-events:none} "
        "#frames rect{stroke:#fff;stroke-width:.6} #frames svg:hover rect{stroke:#000;"
        "stroke-width:2} .below{opacity:.55} .hidden{display:none} .found rect{fill:#e879f9} "
        "div{font:12px sans-serif;text-align:right;padding:8px}</style>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
        "<g id=\"frames\">\n",
        HEADER_HEIGHT + (drawing.deepest + 1) * ROW_HEIGHT + FOOTER_HEIGHT);
    if (drawing.whole > 0)
        draw(&drawing, &flame->root, 0);
    text_add(text, "</g>\n");
    add_header(text, by_time,
               drawing.whole > 0 ? "Click a frame to zoom. Escape resets, and / searches."
                                 : "Nothing was traced.",
               flame->lost);
    text_printf(text, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_script);
}
