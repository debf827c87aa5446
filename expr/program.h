/* Processes: small programs that run over rows. */
#pragma once

#include "expr/expr.h"

struct variables {
    struct variable *items;
    uint32_t count;
};

struct program {
    const char **inputs; /* the view names of its `on "…"` blocks, in the order written */
    size_t input_count;
    const char **labels; /* the texts of its `label` statements */
    size_t label_count;
    struct schema columns; /* that it emits, in slots 0, 1, 2… */
    struct arena *arena;

    /* The rest is for expr/ alone. */
    const char *source;
    int32_t today;            /* one day for all its blocks, whenever they are bound */
    struct handler *handlers; /* all `on` blocks, in the order written */
    size_t handler_count;
    struct variables state;
    uint32_t map_count;
    uint32_t state_values; /* these come first; each block numbers its own after them */
    uint32_t value_count;  /* the most that any block needs */
    struct statement *start, *end;
};

/* Checks all that can be checked without the inputs' columns. The result lives in `arena`. A
 * message starts `line L, column C: `, counted within `source`. */
int program_parse(struct arena *arena, const char *source, struct program **program,
                  struct error *err);

/* An `on "…"` block, compiled for the columns of its input. */
struct block {
    struct expr reads; /* only its slots are set */
    struct statement *first;
    struct prepared_key *keys;
    uint32_t key_count;
};

/* It changes nothing that the program points to. So runs can share one, each through a copy of the
 * struct that has the run's own arena. */
int program_bind(struct program *program, size_t number, const struct schema *schema,
                 bool bad_is_null, const struct block **block, struct error *err);
