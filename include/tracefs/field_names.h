/*
 * The enums of a probe's fields, which tracefs cannot hold, travel as lines after the last line of
 * the event's format text, so that recordings keep them:
 *
 *     enum FIELD: NAME=VALUE NAME=VALUE ...
 *
 * Each VALUE is signed decimal. A word without '=' is a mark, which says what else the field means;
 * a reader ignores one that it does not know. Cut these lines off before libtraceevent or perf sees
 * the format.
 */
#pragma once

#define FIELD_NAMES_MARK "\nenum "

#define MARK_FLOAT "float"   /* and how many of the low bits hold it */
#define MARK_SIGNED "signed" /* the same, for an integer that was fetched as a bitfield */
#define MARK_MEMBER "."      /* and its place in a struct that is shown whole: ".at.x" */
#define MARK_MODE "mode"
#define MARK_CAPABILITY "capability"
#define MARK_CAPABILITIES "capabilities"
#define MARK_ERROR_POINTER "err_ptr"
