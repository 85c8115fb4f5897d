/* What is wrong with a probe's text, whatever its syntax. */
#include <errno.h>

#include "base/escape.h"
#include "base/parse.h"
#include "tracefs/probe/spec.h"

/* Refuses the arrows, quotes and invisible characters that pasted text brings along. */
static int check_pasted(const char *text, struct error *error)
{
    size_t length = strlen(text);
    uint32_t character = 0;

    if (strstr(text, "\u2192"))
        return error_set(error, EINVAL, "%s holds an arrow (\u2192); type -> in its place", text);
    if (length > 1 && strchr("'`", *text) && text[length - 1] == *text)
        return error_set(error, EINVAL, "%s is in quotes that no shell took away; leave them out",
                         text);
    for (size_t at = 0, step; at < length; at += MAX(step, 1)) {
        step = utf8_decode((const uint8_t *)text + at, length - at, &character);
        if (step > 1 && !unicode_is_printable(character))
            return error_set(
                error, EINVAL,
                "%s holds an invisible character (U+%04X), as pasted text often does; type it anew",
                text, character);
    }
    return 0;
}

int probe_text_check(const char *text, struct error *error)
{
    if (strlen(text) > LONGEST_PROBE)
        return error_set(error, E2BIG, "a probe takes at most %d bytes, and '%.40s...' has %zu",
                         LONGEST_PROBE, text, strlen(text));
    return check_typography(text, error) < 0 ? -EINVAL : check_pasted(text, error);
}
