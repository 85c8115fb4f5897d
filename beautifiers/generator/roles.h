/* What a syscall does, and with which arguments: the roles of abi/table.h. */
#pragma once

#include "emitter.h"

/* Sets what the types alone tell: directories, a new descriptor, files in memory. */
void infer_roles(struct syscall *syscall, const struct type *signature, unsigned word_size);

/* Takes a role if the cursor is at one. */
bool parse_role(struct emitter *emitter, struct parser *parser, struct syscall *syscall,
                const struct type *signature, unsigned number);

/* For a declaration `superseded NAME by NAME, ...`. */
void emit_superseded(struct emitter *emitter, const struct sources *sources,
                     const struct declaration *declaration);

/* For a declaration `labels SYSCALL [for CONSTANT...:] ARGUMENT = LABEL, ...`. */
void emit_labels(struct emitter *emitter, const struct sources *sources,
                 const struct declaration *declaration, enum abi abi);

/* For a declaration `served PREFIX NAME [= REST], ...`. */
void emit_served(struct emitter *emitter, const struct sources *sources,
                 const struct declaration *declaration, enum abi abi);
