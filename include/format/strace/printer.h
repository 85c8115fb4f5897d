/*
 * Values as strace formats them.
 *
 * A value without a form is formatted by its kind. For each form NAME in the descriptions, a file
 * src/format/strace/forms_FAMILY.c defines strace_form_NAME(), with the help of what is here.
 */
#pragma once

#include "base/text.h"
#include "decode/call.h"
#include "decode/value.h"
#include "format/strace/style.h"
#include "forms.h"
#include "record/inspection.h"

struct strace_printer {
    struct text *text;
    const struct strace_style *style;
    const struct tasks *tasks;         /* for the names of -Y; or NULL */
    const struct task *user;           /* whose ids the values hold; NULL if the kernel's own */
    const struct decoded_call *call;   /* that the value belongs to; or NULL */
    const struct record *inspected[2]; /* where to look for a CHUNK_INSPECTION; each may be NULL */
    enum abi abi;
    bool verbose;   /* -v */
    unsigned depth; /* 0 for an argument */
};

static inline void strace_add(struct strace_printer *printer, const char *literal)
{
    text_add(printer->text, literal);
}

/* Removes `literal` if the text ends with it: for a form that replaces a label or a separator. */
void strace_take_back(struct strace_printer *printer, const char *literal);

/* By its form, or else as strace_add_plain() does. */
void strace_add_value(struct strace_printer *printer, const struct value *value);
/* By its kind. A number that was read through a pointer is in brackets: "[128]". */
void strace_add_plain(struct strace_printer *printer, const struct value *value);
/* The same without those brackets. */
void strace_add_bare(struct strace_printer *printer, const struct value *value);

/* "name=value", or the value alone if it has no name. */
void strace_add_field(struct strace_printer *printer, const struct value *value);
/* "a=1, b=2", from `first` on. */
void strace_add_fields(struct strace_printer *printer, const struct value *first);
/* "[a b c]" with a separator of " "; it ends in "..." if the array was cut. */
void strace_add_elements(struct strace_printer *printer, const struct value *array,
                         const char *separator);

/* The field of a struct with this name, or NULL. */
const struct value *strace_find_field(const struct value *parent, const char *name);

/* The comment with the local date that follows a time; none for 0. `digits` is 0, 6 or 9. */
void strace_add_date(struct strace_printer *printer, int64_t seconds, uint64_t fraction,
                     unsigned digits);
/* "0x7ffd10" or "NULL". */
void strace_add_address(struct strace_printer *printer, uint64_t address);
/* "1234", or "1234<cat>" under -Y. */
void strace_add_process(struct strace_printer *printer, const struct value *value);
/* "<name>" under -Y, for an id of the tracer's own PID namespace. */
void strace_add_comm(struct strace_printer *printer, uint32_t tid);
/* As a VALUE_CONSTANTS, a VALUE_DESCRIPTOR, a VALUE_SIGNAL and a VALUE_SIGNAL_SET. */
void strace_add_constants(struct strace_printer *printer, const struct value *value);
void strace_add_descriptor(struct strace_printer *printer, const struct value *value);
void strace_add_signal(struct strace_printer *printer, int number);
void strace_add_signal_set(struct strace_printer *printer, uint64_t set);
/* The chunk of that kind about `address`, if it has at least `size` bytes; or NULL. */
const struct chunk *strace_find_inspection(const struct strace_printer *printer,
                                           enum inspection kind, uint64_t address, size_t size);
/* "[etc_t]", or as much of an SELinux context as --secontext says. */
void strace_add_context(struct strace_printer *printer, const char *context, size_t length);
/* " [etc_t]" after a descriptor, or after the path at `address`, if the file has a context. */
void strace_add_file_context(struct strace_printer *printer, uint64_t address);
/* " (ipc:[4026531839], uts:[4026531838])" for those that the call's flags name. */
void strace_add_namespaces(struct strace_printer *printer);
/* "S_IFREG|0644" if `symbolic`, else "0100644". */
void strace_add_mode(struct strace_printer *printer, uint64_t mode, bool symbolic);
/* "A|B|0x8" from a VALUE_CONSTANTS, whatever -X says. */
void strace_add_names(struct strace_printer *printer, const struct value *value);

/*
 * For flags that strace shows in parts. The first shows the field that comes first as a choice, and
 * takes it out of `flags`; the second shows "|" and what is left, if anything is.
 */
void strace_add_first_field(struct strace_printer *printer, struct value *flags, uint64_t mask,
                            const char *family);
void strace_add_other_flags(struct strace_printer *printer, const struct value *flags);

/* In quotes, with escapes as -x says; with `binary`, all in hex. */
void strace_add_string(struct strace_printer *printer, const void *bytes, size_t length,
                       bool binary);
/* Without quotes, to go between '<' and '>'. */
void strace_add_bracketed(struct strace_printer *printer, const void *bytes, size_t length);

/*
 * Formats a number that has a name as -X says: the name, the number, or the number and the name in
 * a comment. If strace_begin_name() returns true, add the name and call strace_end_name().
 */
enum strace_base {
    IN_DECIMAL,
    IN_HEX,
    IN_OCTAL,
};

bool strace_begin_name(struct strace_printer *printer, uint64_t number, enum strace_base base);
void strace_end_name(struct strace_printer *printer);
/* All three steps. */
void strace_add_name(struct strace_printer *printer, uint64_t number, enum strace_base base,
                     const char *name);

typedef void strace_form(struct strace_printer *printer, const struct value *value);

/* What `add` writes: as the name of a hex number under -X, or as "0x8 (NAME)" for a result. */
void strace_add_as_argument(struct strace_printer *printer, const struct value *value,
                            strace_form *add);
void strace_add_as_result(struct strace_printer *printer, const struct value *value,
                          strace_form *add);

#define DECLARE_FORM(name) strace_form strace_form_##name;
FOR_EACH_FORM(DECLARE_FORM)
