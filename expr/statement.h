/* The tree of a parsed process, and the parser of its statements. */
#pragma once

#include "expr/parse.h"
#include "expr/program.h"

enum statement_kind {
    STATEMENT_ASSIGN,
    STATEMENT_CLEAR, /* `map = {}` */
    STATEMENT_LABEL,
    STATEMENT_LABEL_MAP,
    STATEMENT_IF,
    STATEMENT_FOR_ENTRIES,
    STATEMENT_FOR_PIECES,
    STATEMENT_EMIT,
};

/* The variables of a loop, from its `variable` on. The last two hold what it splits. */
enum { LOOP_ITEM, LOOP_VALUE, LOOP_TEXT = LOOP_VALUE, LOOP_SEPARATOR, LOOP_VARIABLES };

struct emitted {
    uint32_t column;
    struct node *value;
};

struct statement {
    enum statement_kind kind;
    bool has_else_if; /* `otherwise` is the next test of a chain */
    bool has_value;   /* a loop over a map names the value too */
    uint32_t map, variable, label, output;
    uint32_t count; /* of `cells` */
    const char *at; /* in the source */
    struct statement *next;
    struct node *target; /* a variable or an entry */
    struct node *value;  /* what is assigned, tested or split */
    struct node *separator;
    struct statement *body, *otherwise;
    struct emitted *cells;
};

struct variable {
    const char *name;
    uint32_t number; /* maps are numbered apart */
    bool is_map, is_state;
    const struct setting *setting; /* if it is one */
};

struct loop_variable {
    struct variable variable;
    const struct loop_variable *outer;
};

/* Puts `line L, column C: ` before the message. */
int program_locate(const struct program *program, const char *at, struct error *err);

/* Parses one block, or the top level. Whatever fails leaves `token` at the fault. */
struct compiler {
    struct names names;
    struct program *program;
    const struct token *token;
    struct program_block *block;
    bool has_row;
    struct variables locals;
    const struct loop_variable *loops; /* the innermost */
    struct schema keys;                /* the block's prepared keys, named as they are written */
    uint32_t value_count;
    struct statement *preamble;        /* gives locals their first values */
    const struct statement **emitters; /* by column: the last `emit` that gave it */
    uint32_t emitter_count;
    unsigned depth;
    struct text target; /* the entry being assigned to, as written */
    struct error *err;
};

/* scope.c */
void compiler_begin(struct compiler *compiler, struct program *program, struct program_block *block,
                    const struct token *token, struct error *err);
/* NULL if there is none. */
const struct variable *compiler_find(const struct compiler *compiler, const struct token *name);
/* Each of these reads the next token as a name, and does not take it. */
int compiler_find_map(struct compiler *compiler, uint32_t *map);
int compiler_declare_loop(struct compiler *compiler, uint32_t number);
int compiler_declare(struct compiler *compiler, struct variables *among, struct variable variable);
/* Makes the name a local variable, unless it is a variable already. */
int compiler_need_variable(struct compiler *compiler);
/* Before a block with a schema: a column that an inner block changes is a local throughout, so
 * that the next turn of a loop sees the change. */
int compiler_shadow_columns(struct compiler *compiler);
/* Numbers for some more local values. Gives the first. */
uint32_t compiler_add_values(struct compiler *compiler, uint32_t count);

/* statement.c */
bool compiler_take(struct compiler *compiler, const char *spelling);
int compiler_expect(struct compiler *compiler, const char *spelling);
int compiler_unexpected(struct compiler *compiler, const char *wanted);
/* Goes past line ends and semicolons. */
void compiler_skip_breaks(struct compiler *compiler);
int compile_braces(struct compiler *compiler, struct statement **first);
/* What is assigned or emitted; and the end of a statement, which is not taken. */
int compile_value(struct compiler *compiler, struct node **node);
int compile_end(struct compiler *compiler);
/* What follows the word `state`. A map needs no statement. */
int compile_state(struct compiler *compiler, struct statement **statement);

/* settings.c: what follows the word `config`, which becomes the first of the program's settings. */
int compile_config(struct compiler *compiler);
int setting_override(struct arena *arena, struct setting *setting, const struct override *overrides,
                     struct error *err);
