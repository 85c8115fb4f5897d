#include "filter/time_range.h"

#include <ctype.h>
#include <errno.h>
#include <time.h>

#include "base/parse.h"

/* A time of day that is up to this long before a recording began is not the next day's. */
#define HALF_DAY (NS_PER_SECOND * 12 * 60 * 60)

/* Reads "HH:MM[:SS[.FRACTION]]", and gives what follows it; or NULL. */
static const char *take_time_of_day(const char *text, struct tm *time, uint64_t *fraction)
{
    const char *rest = strptime(text, "%H:%M:%S", time);

    if (!rest)
        return strptime(text, "%H:%M", time);
    if (*rest != '.' || !isdigit((unsigned char)rest[1]))
        return rest;
    for (uint64_t unit = NS_PER_SECOND / 10; isdigit((unsigned char)*++rest); unit /= 10)
        *fraction += unit * (uint64_t)(*rest - '0');
    return rest;
}

static bool parse_dated(struct time_bound *bound, const char *text, struct tm time)
{
    uint64_t fraction = 0;
    int day = time.tm_mday;

    if (!typed_is_empty(text))
        text = take_time_of_day(text + (tolower((unsigned char)*text) == 't'), &time, &fraction);
    if (!text)
        return false;

    const char *rest = typed_equals(text, "z") ? "" : strptime(text, " %z", &time);
    long zone = time.tm_gmtoff;

    time.tm_isdst = -1;

    time_t seconds = rest ? timegm(&time) - zone : mktime(&time);

    *bound = (struct time_bound){TIME_DATED, (uint64_t)seconds * NS_PER_SECOND + fraction};
    return typed_is_empty(rest ?: text) && time.tm_mday == day && seconds >= 0 &&
           (uint64_t)seconds < INT64_MAX / NS_PER_SECOND;
}

bool time_bound_parse(struct time_bound *bound, const char *text)
{
    struct tm date = {0}, time = {0};
    uint64_t fraction = 0;

    text += strspn(text, WORD_SEPARATORS);

    const char *rest = strptime(text, "%Y-%m-%d", &date);

    if (rest)
        return parse_dated(bound, rest, date);
    bound->form = TIME_AS_SHOWN;
    if (!(rest = take_time_of_day(text, &time, &fraction)))
        return parse_duration(text, NS_PER_MS, &bound->value) && bound->value < INT64_MAX;
    *bound = (struct time_bound){TIME_OF_DAY,
                                 (uint64_t)((time.tm_hour * 60 + time.tm_min) * 60 + time.tm_sec) *
                                         NS_PER_SECOND +
                                     fraction};
    return typed_is_empty(rest);
}

/* The first moment from `earliest` on, in nanoseconds since 1970, at which a clock shows `face`. */
static uint64_t next_on_clock(uint64_t face, uint64_t earliest)
{
    time_t second = (time_t)(earliest / NS_PER_SECOND);
    int seconds = (int)(face / NS_PER_SECOND);
    struct tm today = {0};
    uint64_t moment = 0;

    localtime_r(&second, &today);
    for (int days = 0; days < 2 && moment < earliest; days++) {
        struct tm time = {seconds % 60, seconds / 60 % 60, seconds / 3600, today.tm_mday + days,
                          today.tm_mon, today.tm_year,     .tm_isdst = -1};

        moment = (uint64_t)mktime(&time) * NS_PER_SECOND + face % NS_PER_SECOND;
    }
    return moment;
}

/* Negative before the records' clock began. `earliest` is for a time of day. */
static int64_t resolve(const struct time_bound *bound, uint64_t origin, int64_t wall_offset,
                       uint64_t earliest)
{
    if (bound->form == TIME_AS_SHOWN)
        return (int64_t)MIN(origin + bound->value, (uint64_t)INT64_MAX);

    uint64_t wall = bound->form == TIME_DATED
                        ? bound->value
                        : next_on_clock(bound->value, earliest + (uint64_t)wall_offset);

    return (int64_t)(wall - (uint64_t)wall_offset);
}

/* A line shows whole microseconds, rounded or cut, and a range must take in the line it names. */
static uint64_t slack(const struct time_bound *bound, bool is_end)
{
    if (bound->value % NS_PER_US)
        return 0;
    if (bound->form == TIME_AS_SHOWN)
        return NS_PER_US / 2 - is_end;
    return is_end ? NS_PER_US - 1 : 0;
}

int time_range_resolve(const struct time_range *range, uint64_t origin, int64_t wall_offset,
                       struct time_span *span, struct error *error)
{
    uint64_t earliest = (range->start ?: origin) - HALF_DAY;
    uint64_t zero = range->is_absolute ? 0 : origin;
    int64_t first = range->from.form ? resolve(&range->from, zero, wall_offset, earliest) : 0;
    int64_t last = range->to.form ? resolve(&range->to, zero, wall_offset, earliest) : INT64_MAX;

    *span = (struct time_span){1, 0};
    if (!wall_offset && MAX(range->from.form, range->to.form) >= TIME_OF_DAY)
        return error_set(error, EINVAL,
                         "this recording holds no wall-clock time; give --from and --to in "
                         "milliseconds, as lines show them");
    if (range->from.form && range->to.form && last < first)
        return error_set(error, EINVAL, "--to is before --from; swap them, or add a date to each");
    if (last < 0)
        return 0;
    span->first = (uint64_t)MAX(first, 0);
    span->first -= MIN(span->first, slack(&range->from, false));
    span->last = (uint64_t)last + slack(&range->to, true);
    return 0;
}
