/*
 * The enums of a probe's fields, which tracefs cannot hold, travel as lines after the last line of
 * the event's format text, so that recordings keep them:
 *
 *     enum FIELD: NAME=VALUE NAME=VALUE ...
 *
 * Each VALUE is signed decimal. Cut these lines off before libtraceevent or perf sees the format.
 */
#pragma once

#define FIELD_NAMES_MARK "\nenum "
