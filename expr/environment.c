#include "expr/environment.h"

#include "base/util.h"
#include "expr/function.h"

struct cell environment_computed_key(struct environment *environment, const struct node *entry)
{
    return value_cell(&environment->evaluator.space,
                      evaluate(&environment->evaluator, entry->operands[0]));
}

/* For a variable or an entry. NULL, with a fault, if the key cannot be computed. */
static inline const struct held *held_of(struct environment *environment, const struct node *node,
                                         const struct fault **fault)
{
    static const struct held absent;
    if (node->kind == NODE_VARIABLE)
        return &environment->variables[node->reference.number];
    const struct entry *entry = environment->target;
    if (!node->reference.is_target) {
        struct cell key = environment_key(environment, node);
        *fault = cell_fault(key);
        if (key.flags & CELL_FAULT)
            return NULL;
        entry = map_find(&environment->maps[node->reference.number], key);
    }
    return entry ? &entry->held : &absent;
}

struct value environment_value(struct evaluator *evaluator, const struct node *node)
{
    const struct fault *fault = NULL;
    const struct held *held =
        held_of(CONTAINER_OF(evaluator, struct environment, evaluator), node, &fault);
    return held ? held_value(held) : value_of_fault(fault);
}

label_id environment_label(struct environment *environment, const struct node *node)
{
    const struct evaluator *evaluator = &environment->evaluator;
    if (node->kind == NODE_COLUMN)
        return column_label(&evaluator->columns[node->column.slot], evaluator->row);
    label_id label = node->kind == NODE_ENTRY ? environment->maps[node->reference.number].label : 0;
    if (node->kind == NODE_VARIABLE || node->kind == NODE_ENTRY) {
        const struct fault *fault;
        const struct held *held = held_of(environment, node, &fault);
        label = environment_join(environment, label, held ? held->label : 0);
    }
    for (uint32_t i = 0; i < node->count; i++)
        label =
            environment_join(environment, label, environment_label(environment, node->operands[i]));
    return label;
}

enum quick { QUICK_NUMBER, QUICK_NULL, QUICK_UNKNOWN };

static enum quick quick_column(const struct evaluator *evaluator, const struct node *node,
                               struct short_number *number)
{
    struct cell cell = evaluator->columns[node->column.slot].cells[evaluator->row];
    if (cell_is_null(cell))
        return QUICK_NULL;
    return number_read_short(cell, number) ? QUICK_NUMBER : QUICK_UNKNOWN;
}

static inline enum quick quick_held(struct environment *environment, const struct node *node,
                                    struct short_number *number)
{
    const struct fault *fault;
    const struct held *held = held_of(environment, node, &fault);
    if (!held || held->form == HELD_BOXED)
        return QUICK_UNKNOWN;
    *number = (struct short_number){held->units, held->scale};
    return held->form == HELD_SHORT ? QUICK_NUMBER : QUICK_NULL;
}

static enum quick quick_operand(struct environment *environment, const struct node *node,
                                struct short_number *number)
{
    if (node->kind == NODE_CONSTANT)
        return value_is_short(&node->constant, number) ? QUICK_NUMBER : QUICK_UNKNOWN;
    if (node->kind == NODE_VARIABLE || node->kind == NODE_ENTRY)
        return quick_held(environment, node, number);
    if (node->kind == NODE_COLUMN)
        return quick_column(&environment->evaluator, node, number);
    if (node->kind != NODE_COALESCE)
        return environment_short(environment, node, number) ? QUICK_NUMBER : QUICK_UNKNOWN;
    enum quick found = QUICK_NULL;
    for (uint32_t i = 0; i < node->count && found == QUICK_NULL; i++)
        found = quick_operand(environment, node->operands[i], number);
    return found;
}

static bool widen(struct short_number *number, uint32_t scale)
{
    for (; number->scale < scale; number->scale++)
        if (__builtin_mul_overflow(number->units, 10, &number->units))
            return false;
    return true;
}

bool environment_short(struct environment *environment, const struct node *node,
                       struct short_number *number)
{
    if (node->kind != NODE_CALL || node->count != 2)
        return false;
    char sign = *node->function->name;
    struct short_number a, b;
    if ((sign != '+' && sign != '-' && sign != '*') ||
        quick_operand(environment, node->operands[0], &a) != QUICK_NUMBER ||
        quick_operand(environment, node->operands[1], &b) != QUICK_NUMBER)
        return false;
    if (sign == '*') {
        number->scale = a.scale + b.scale;
        return number->scale <= SHORT_DIGITS &&
               !__builtin_mul_overflow(a.units, b.units, &number->units);
    }
    if (a.scale != b.scale && !(widen(&a, b.scale) && widen(&b, a.scale)))
        return false;
    number->scale = a.scale;
    return sign == '+' ? !__builtin_add_overflow(a.units, b.units, &number->units)
                       : !__builtin_sub_overflow(a.units, b.units, &number->units);
}
