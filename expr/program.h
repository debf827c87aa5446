/* Processes: small programs that run over rows. */
#pragma once

#include "expr/expr.h"

struct program;

/* Checks all that can be checked without the inputs' columns. The result lives in `arena`. A
 * message starts `line L, column C: `, counted within `source`. */
int program_parse(struct arena *arena, const char *source, struct program **program,
                  struct error *err);

/* The view names of its `on "…"` blocks, in the order written. */
size_t program_input_count(const struct program *program);
const char *program_input(const struct program *program, size_t number);
/* The texts of its `label` statements. */
size_t program_label_count(const struct program *program);
const char *program_label(const struct program *program, size_t number);

/* The columns that it emits, in slots 0, 1, 2… */
const struct schema *program_columns(const struct program *program);

/* An `on "…"` block, compiled for the columns of its input. */
struct block;
int program_bind(struct program *program, size_t number, const struct schema *schema,
                 bool bad_is_null, const struct block **block, struct error *err);
/* The slots that it reads, each once. */
const uint32_t *block_slots(const struct block *block, uint32_t *count);
