/* The functions that expressions can call, arithmetic among them. */
#pragma once

#include "expr/node.h"

enum { MOST_ARGUMENTS = 3 };

/* Where in a text another is looked for. */
enum text_place { PLACE_NONE, PLACE_ANYWHERE, PLACE_START, PLACE_END };

struct function {
    const char *name;
    /* A letter for each: s text, f text that a rule may fold, n number, i whole number, t time,
     * d time with a date, w width of a bucket, u unit of time, a amount of time, % format of a
     * time, o position from either end, p pattern. NULL for any number of any kind. */
    const char *parameters;
    /* Arguments have been converted, and none is null or a fault. */
    struct value (*call)(struct workspace *space, struct value *arguments, uint32_t count);
    uint32_t least;
    enum node_kind kind; /* other than NODE_CALL where a null argument does not decide */
    bool is_condition;
    enum text_place place;
};

/* In any letter case. No match is EINVAL, with a "did you mean". */
int function_find(struct text name, const struct function **function, struct error *err);
/* For a call that has its written arguments: counts them, and adds what it needs of the scope. */
int function_bind(struct arena *arena, struct node *call, const struct expr_scope *scope,
                  struct error *err);
/* Changes an argument to what its parameter takes, or to null or a fault. */
void function_convert(const struct function *function, uint32_t index, struct workspace *space,
                      struct value *argument);

bool text_holds(struct text text, struct text part, enum text_place place);
/* The fault for a match that has neither succeeded nor found nothing. */
struct value value_of_failed_match(struct workspace *space, enum match failure, struct text source);

/* pseudonym.c: pseudonym(x) and pseudonym(x, 'scope'), which only a mask may call. */
extern const struct function PSEUDONYM;
/* Gives a call, which has its written arguments, the scope and the key. */
int pseudonym_bind(struct arena *arena, struct node *call, const struct pseudonyms *pseudonyms,
                   struct error *err);
