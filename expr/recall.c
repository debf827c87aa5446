#include "expr/recall.h"

#include "base/util.h"
#include "expr/function.h"

struct cell recall_computed_key(struct recall *recall, const struct node *entry)
{
    return value_cell(&recall->evaluator.space, evaluate(&recall->evaluator, entry->operands[0]));
}

/* For a variable or an entry. NULL, with a fault, if the key cannot be computed. */
static inline const struct held *held_of(struct recall *recall, const struct node *node,
                                         const struct fault **fault)
{
    static const struct held absent;
    if (node->kind == NODE_VARIABLE)
        return &recall->variables[node->reference.number];
    const struct entry *entry = recall->target;
    if (!node->reference.is_target) {
        struct cell key = recall_key(recall, node);
        *fault = cell_fault(key);
        if (key.flags & CELL_FAULT)
            return NULL;
        entry = map_find(&recall->maps[node->reference.number], key);
    }
    return entry ? &entry->held : &absent;
}

static struct value recall_value(struct evaluator *evaluator, const struct node *node)
{
    const struct fault *fault = NULL;
    const struct held *held =
        held_of(CONTAINER_OF(evaluator, struct recall, evaluator), node, &fault);
    return held ? held_value(held) : value_of_fault(fault);
}

void recall_begin(struct recall *recall)
{
    recall->evaluator.recall = recall_value;
}

label_id recall_label(struct recall *recall, const struct node *node)
{
    const struct evaluator *evaluator = &recall->evaluator;
    if (node->kind == NODE_COLUMN)
        return column_label(&evaluator->columns[node->column.slot], evaluator->row);
    label_id label = node->kind == NODE_ENTRY ? recall->maps[node->reference.number].label : 0;
    if (node->kind == NODE_VARIABLE || node->kind == NODE_ENTRY) {
        const struct fault *fault;
        const struct held *held = held_of(recall, node, &fault);
        label = recall_join(recall, label, held ? held->label : 0);
    }
    for (uint32_t i = 0; i < node->count; i++)
        label = recall_join(recall, label, recall_label(recall, node->operands[i]));
    return label;
}

enum quick { QUICK_NUMBER, QUICK_NULL, QUICK_UNKNOWN };

static enum quick quick_constant(const struct value *value, struct short_number *number)
{
    const struct number *whole = &value->number;
    if (value->kind != VALUE_NUMBER || whole->units != (int64_t)whole->units || whole->tail_len ||
        whole->unit || (uint32_t)whole->scale > SHORT_DIGITS)
        return QUICK_UNKNOWN;
    *number = (struct short_number){(int64_t)whole->units, (uint32_t)whole->scale};
    return QUICK_NUMBER;
}

static enum quick quick_column(const struct evaluator *evaluator, const struct node *node,
                               struct short_number *number)
{
    struct cell cell = evaluator->columns[node->column.slot].cells[evaluator->row];
    if (cell_is_null(cell))
        return QUICK_NULL;
    return number_read_short(cell, number) ? QUICK_NUMBER : QUICK_UNKNOWN;
}

static inline enum quick quick_held(struct recall *recall, const struct node *node,
                                    struct short_number *number)
{
    const struct fault *fault;
    const struct held *held = held_of(recall, node, &fault);
    if (!held || held->form == HELD_BOXED)
        return QUICK_UNKNOWN;
    *number = (struct short_number){held->units, held->scale};
    return held->form == HELD_SHORT ? QUICK_NUMBER : QUICK_NULL;
}

static enum quick quick_operand(struct recall *recall, const struct node *node,
                                struct short_number *number)
{
    if (node->kind == NODE_CONSTANT)
        return quick_constant(&node->constant, number);
    if (node->kind == NODE_VARIABLE || node->kind == NODE_ENTRY)
        return quick_held(recall, node, number);
    if (node->kind == NODE_COLUMN)
        return quick_column(&recall->evaluator, node, number);
    if (node->kind != NODE_COALESCE)
        return recall_short(recall, node, number) ? QUICK_NUMBER : QUICK_UNKNOWN;
    enum quick found = QUICK_NULL;
    for (uint32_t i = 0; i < node->count && found == QUICK_NULL; i++)
        found = quick_operand(recall, node->operands[i], number);
    return found;
}

static bool widen(struct short_number *number, uint32_t scale)
{
    for (; number->scale < scale; number->scale++)
        if (__builtin_mul_overflow(number->units, 10, &number->units))
            return false;
    return true;
}

bool recall_short(struct recall *recall, const struct node *node, struct short_number *number)
{
    if (node->kind != NODE_CALL || node->count != 2)
        return false;
    char sign = *node->function->name;
    struct short_number a, b;
    if ((sign != '+' && sign != '-' && sign != '*') ||
        quick_operand(recall, node->operands[0], &a) != QUICK_NUMBER ||
        quick_operand(recall, node->operands[1], &b) != QUICK_NUMBER)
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
