/* What is inside the values of a query: lists, `NAME=EXPR` and joins.
 *
 * All of it is cut at the tokens of expr/token.h, so a word, a quote or a bracket ends here where
 * it ends in an expression. A heading may stand bare in a list whatever it holds, so a lone quote
 * or bracket is no fault at this level. What is made lives in the arena, and may point into the
 * text that it was made from. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

/* Takes the next item off a list that is split at `separator`, a symbol, but not inside quotes or
 * brackets. `list->data` becomes NULL if no separator followed it. False when the list is used up;
 * an empty list has one empty item. */
bool query_next_item(struct text *list, char separator, struct text *item);
/* Without its quotes, if it is one quoted token. NULL if memory is out. */
char *query_unquoted(struct arena *arena, struct text name);

/* A list that has been split at its commas. The items are trimmed. */
struct query_list {
    const char *text;
    struct text *items;
    size_t count;
};
/* A NULL `text` has no items. */
int query_split_list(struct arena *arena, const char *text, struct query_list *list,
                     struct error *err);

/* `NAME=EXPR`, where NAME is a word or is in double quotes; or just `EXPR`. */
struct query_term {
    struct text whole;
    const char *name; /* without its quotes; or NULL */
    const char *expression;
};
int query_split_term(struct arena *arena, struct text item, struct query_term *term,
                     struct error *err);

/* The keys that read another table or view. */
enum join_kind { JOIN_ONE, JOIN_INNER, JOIN_LEFT, JOIN_SEMI, JOIN_ANTI, JOIN_UNION };

const char *join_kind_name(enum join_kind kind);

/* `NAME(key,ours=theirs)`, or for a union just `NAME`. The keys keep their quotes. */
struct query_join {
    enum join_kind kind;
    const char *name;
    struct join_key {
        struct text ours, theirs;
    } * keys;
    size_t key_count;
};

int query_split_join(struct arena *arena, enum join_kind kind, const char *value,
                     struct query_join *join, struct error *err);
