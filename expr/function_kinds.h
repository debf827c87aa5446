/* What the files of functions share. Each has the functions of one kind, and a list of them. */
#pragma once

#include "expr/function.h"

/* Each ends with one that has no name. */
extern const struct function TEXT_FUNCTIONS[], PATTERN_FUNCTIONS[], NUMBER_FUNCTIONS[],
    TIME_FUNCTIONS[];

/* The shape of every function, of which few need all three. */
#define CALL(name)                                                                                 \
    static struct value name(__attribute__((unused)) struct workspace *space, struct value *args,  \
                             __attribute__((unused)) uint32_t count)

static inline struct text text_in(const struct value *value)
{
    return cell_text(value->cell);
}

static inline int64_t whole_in(const struct value *value)
{
    return (int64_t)value->number.units;
}

static inline struct value value_of_whole(int64_t whole)
{
    return value_of_number(number_of(whole));
}

static inline struct value with_text(struct value value, struct text text)
{
    value_set_text(&value, text);
    return value;
}

/* function_patterns.c: changes an argument to a VALUE_PATTERN, or to null or a fault. */
void value_to_pattern(struct workspace *space, struct value *value);
/* Compiles a call's pattern once if it is a constant, and checks the groups that the call names. */
int function_bind_pattern(struct arena *arena, struct node *call, struct error *err);
/* function_time.c: makes a call of today() the constant that it stands for. */
int function_bind_today(struct arena *arena, struct node *call, int32_t day, struct error *err);
