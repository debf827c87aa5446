/* Processes: small programs that run over rows. */
#pragma once

#include "expr/expr.h"
#include "expr/value.h"

struct variables {
    struct variable *items;
    struct schema names; /* each has its item's position for a slot */
};

/* What its `emit`s of one name give. */
struct program_output {
    const char *name;      /* NULL if they have none; it is then the only one */
    struct schema columns; /* in slots 0, 1, 2… */
};

enum { MOST_OUTPUTS = 64 };

/* A `config` line. */
struct setting {
    const struct setting *next; /* an earlier one */
    const char *name;
    struct text written; /* its value, as the process or an override spells it */
    struct value value;
};

/* Another value for the setting of this name. The first in a list holds. */
struct override {
    const struct override *next;
    struct text name, value;
};

struct program {
    const char **inputs; /* the view names of its `on "…"` blocks, in the order written */
    size_t input_count;
    const char **labels; /* the texts of its `label` statements */
    size_t label_count;
    struct program_output *outputs; /* in order of first mention */
    uint32_t output_count;
    struct setting *settings;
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
/* An override that names no setting is passed over. One of the wrong kind is EINVAL. */
int program_parse_with(struct arena *arena, const char *source, const struct override *overrides,
                       struct program **program, struct error *err);

/* An `on "…"` block, compiled for the columns of its input. */
struct program_block {
    struct expr reads; /* only its slots are set */
    struct statement *first;
    struct expr *keys; /* of maps; they read only columns, so any thread can compute them ahead */
    uint32_t key_count;
};

/* It changes nothing that the program points to. So runs can share one, each through a copy of the
 * struct that has the run's own arena. */
int program_bind(struct program *program, size_t number, const struct schema *schema,
                 bool bad_is_null, const struct program_block **block, struct error *err);
