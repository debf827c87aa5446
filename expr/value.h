/* The values of expressions, and how one is taken as a number, a time or text.
 *
 * Nothing here fails: what cannot be computed is a value too, a fault, which counts only if it
 * reaches a result. */
#pragma once

#include "base/fold.h"
#include "base/reading.h"
#include "expr/pattern.h"

enum value_kind {
    VALUE_NULL,
    VALUE_FAULT,
    VALUE_CELL, /* text with no type: the other side decides */
    VALUE_TEXT, /* text that stays text */
    VALUE_NUMBER,
    VALUE_TIME,
    VALUE_PATTERN, /* only as an argument */
};

struct value {
    enum value_kind kind;
    const char *column; /* where it came from, for messages; or NULL */
    struct cell cell;   /* how it is written; a computed number has no text yet */
    union {
        struct number number;
        struct moment moment;
        const struct fault *fault;
        const struct patterns *patterns;
    };
};

/* One thread's place to compute. Values live in `scratch`, until workspace_reset(). */
struct workspace {
    struct arena scratch;
    struct matcher matcher;
    size_t computed; /* bytes of text since then; what `scratch` holds depends on earlier rows */
    bool bad_is_null;
    bool in_rule;       /* no century is guessed */
    bool caseless;      /* text is compared folded and unwrapped */
    bool out_of_memory; /* whoever set this up must then fail, whatever the values */
};

/* A set of these says what a condition may be. It has several only when there is a fault. */
enum truth { MAY_BE_TRUE = 1, MAY_BE_FALSE = 2, MAY_BE_NULL = 4, MAY_BE_ANY = 7 };

struct outcome {
    unsigned truths;
    const struct fault *fault;
};

/* A comparison is the set of orders for which it holds. */
enum order { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4 };

static inline void workspace_reset(struct workspace *space)
{
    arena_reset(&space->scratch);
    space->computed = 0;
}

static inline unsigned truth_of(bool holds)
{
    return MAY_BE_FALSE - holds;
}

static inline bool truth_is_certain(unsigned truths)
{
    return !(truths & (truths - 1));
}

static inline unsigned truth_not(unsigned a)
{
    return (a & MAY_BE_NULL) | (a & MAY_BE_TRUE) << 1 | (a & MAY_BE_FALSE) >> 1;
}

static inline unsigned truth_and(unsigned a, unsigned b)
{
    unsigned null = (a & (b | b << 2)) | (b & a << 2);
    return (a & b & MAY_BE_TRUE) | ((a | b) & MAY_BE_FALSE) | (null & MAY_BE_NULL);
}

static inline unsigned truth_or(unsigned a, unsigned b)
{
    unsigned null = (a & (b | b << 1)) | (b & a << 1);
    return ((a | b) & MAY_BE_TRUE) | (a & b & MAY_BE_FALSE) | (null & MAY_BE_NULL);
}

static inline struct value value_null(void)
{
    return (struct value){.kind = VALUE_NULL, .cell = EMPTY_CELL};
}

static inline struct value value_of_number(struct number number)
{
    return (struct value){.kind = VALUE_NUMBER, .cell = EMPTY_CELL, .number = number};
}

static inline struct value value_of_fault(const struct fault *fault)
{
    return (struct value){.kind = VALUE_FAULT, .cell = EMPTY_CELL, .fault = fault};
}

/* For a value that is null or a fault. */
static inline struct outcome outcome_without(const struct value *value)
{
    if (value->kind == VALUE_FAULT)
        return (struct outcome){MAY_BE_TRUE | MAY_BE_FALSE, value->fault};
    return (struct outcome){MAY_BE_NULL, NULL};
}

/* Null, or text that would be an empty cell. */
static inline bool value_is_empty(const struct value *value)
{
    return value->kind == VALUE_NULL ||
           ((value->kind == VALUE_CELL || value->kind == VALUE_TEXT) && !value->cell.len);
}

/* A copy, with its message, that lives in `arena`. NULL if memory is out. */
const struct fault *fault_copy(struct arena *arena, const struct fault *fault);

struct value value_of_cell(const struct workspace *space, struct cell cell, const char *column);
/* `true` or `false`. */
struct value value_of_truth(bool holds);
/* 1 or 0 for `true` or `false` in any letter case, and otherwise -1. */
int cell_truth(struct cell cell);
/* With EINVAL, that is null under `bad_is_null`. */
struct value value_fault(struct workspace *space, int code, const char *format, ...) PRINTF_LIKE(3);
/* A fault that quotes the value, and says that it is not `wanted`. */
struct value value_unreadable(struct workspace *space, const struct value *value,
                              const char *wanted);
/* For numbers whose units clash, or times whose forms do: a fault that `bad=null` does not excuse.
 */
struct value value_clash(struct workspace *space, const struct value *a, const struct value *b);
struct value value_too_many_digits(struct workspace *space);
struct value value_out_of_memory(struct workspace *space);

/* Room for text that is being computed; or NULL, and a fault in `failure`. */
char *value_room(struct workspace *space, size_t len, struct value *failure);
/* Gives the value other text, which is spelled as it was and comes from the same column. */
void value_set_text(struct value *value, struct text text);

/* Each changes a value in place to what is named, or to null or a fault. */
void value_to_number(struct workspace *space, struct value *value);
void value_to_time(struct workspace *space, struct value *value);
/* A time that has a date. */
void value_to_date(struct workspace *space, struct value *value);
void value_to_text(struct workspace *space, struct value *value);
/* Text, with each code point put through `map`. */
void value_map(struct workspace *space, struct value *value, uint32_t (*map)(uint32_t));
/* Text, folded. */
void value_fold(struct workspace *space, struct value *value, enum fold fold);

/* The value as a condition. */
struct outcome value_test(struct workspace *space, struct value value);
struct outcome value_compare(struct workspace *space, struct value a, unsigned orders,
                             struct value b);
/* Changes `value` as a comparison with the constant would, and gives the kind that it compares. */
enum value_kind value_read_beside(struct workspace *space, struct value *value,
                                  struct value constant);
/* Of two values that have been read as that kind: negative, zero or positive. */
int value_order(enum value_kind kind, const struct value *a, const struct value *b);
/* Whether a number is a date beside a date, as 20240131 is. */
bool value_may_be_date(struct workspace *space, struct value number);
/* The cell that stands for the value. It may point into the scratch. */
struct cell value_cell(struct workspace *space, struct value value);
