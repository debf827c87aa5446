#include "expr/vectors.h"

#include "base/big.h"
#include "base/isa.h"
#include "base/util.h"
#include "expr/function.h"

#define HOT static inline __attribute__((always_inline))

/* A vector, or else one number for all rows. */
struct operand {
    const int64_t *units;
    const uint8_t *scales;
    uint32_t mask; /* of a row's number: all ones, or 0 for a constant */
    uint8_t scale; /* as in struct numbers */
    int64_t constant;
};

static char sign_of(const struct node *call)
{
    return strcmp(call->function->name, "div") == 0 ? '/' : call->function->name[0];
}

bool node_is_arithmetic(const struct node *node)
{
    return node->kind == NODE_CALL && strchr("+-*/", sign_of(node));
}

static bool is_short_constant(const struct node *node)
{
    const struct number *number = &node->constant.number;
    return node->kind == NODE_CONSTANT && node->constant.kind == VALUE_NUMBER && !number->unit &&
           !number->tail_len && number->units == (int64_t)number->units &&
           (uint32_t)number->scale <= SHORT_DIGITS;
}

static bool may_be_vector(const struct node *node)
{
    bool may = node_is_arithmetic(node);
    for (uint32_t i = 0; may && i < node->count; i++)
        may = may_be_vector(node->operands[i]);
    return may || node->kind == NODE_COLUMN || is_short_constant(node);
}

static void set_constant(struct operand *operand, const struct number *number)
{
    *operand = (struct operand){&operand->constant, &operand->scale, 0, (uint8_t)number->scale,
                                (int64_t)number->units};
}

/* Leaves `operand->units` NULL if there is no vector. */
static int find_operand(const struct node *node, struct batch *batch, struct operand *operand,
                        struct error *err)
{
    const struct numbers *numbers = NULL;
    *operand = (struct operand){0};
    if (node->kind == NODE_CONSTANT) {
        set_constant(operand, &node->constant.number);
        return 0;
    }
    int rc = node->kind == NODE_COLUMN ? batch_read_numbers(batch, node->column.slot, &numbers, err)
                                       : vectors_compute(node, batch, &numbers, err);
    if (!rc && numbers)
        *operand =
            (struct operand){numbers->units, numbers->scales, UINT32_MAX, .scale = numbers->scale};
    return rc;
}

/* Brings the units of one scale to that of another, if it is greater. True if they overflow. */
HOT bool align(int64_t *units, uint32_t scale, uint32_t other)
{
    return scale < other && __builtin_mul_overflow(*units, SHORT_POWERS[other - scale], units);
}

static bool are_even(const struct operand *a, const struct operand *b)
{
    return a->scale != NO_NUMBER && b->scale != NO_NUMBER;
}

/* `is_even` is a constant, so that each loop has a form with one scale for all rows. */
HOT uint32_t scale_at(const struct operand *operand, bool is_even, uint32_t row)
{
    return is_even ? operand->scale : operand->scales[row & operand->mask];
}

/* False if a result does not fit. */
HOT bool combine_rows(char sign, bool is_even, struct operand a, struct operand b,
                      const struct batch *batch, struct numbers out)
{
    bool overflows = false;
    for (uint32_t i = 0, count = batch->count, *rows = batch->rows; i < count; i++) {
        uint32_t row = rows[i], x_scale = scale_at(&a, is_even, row),
                 y_scale = scale_at(&b, is_even, row);
        int64_t x = a.units[row & a.mask], y = b.units[row & b.mask];
        uint32_t scale = sign == '*' ? x_scale + y_scale : MAX(x_scale, y_scale);
        if (__builtin_expect(scale > SHORT_DIGITS, 0)) {
            overflows |= x_scale != NO_NUMBER && y_scale != NO_NUMBER;
            out.units[row] = 0;
            out.scales[row] = NO_NUMBER;
            continue;
        }
        if (sign != '*')
            overflows |= align(&x, x_scale, y_scale) || align(&y, y_scale, x_scale);
        overflows |= sign == '*'   ? __builtin_mul_overflow(x, y, &x)
                     : sign == '+' ? __builtin_add_overflow(x, y, &x)
                                   : __builtin_sub_overflow(x, y, &x);
        out.units[row] = x;
        out.scales[row] = (uint8_t)scale;
    }
    return !overflows;
}

HOT bool combine(char sign, struct operand a, struct operand b, const struct batch *batch,
                 struct numbers *out)
{
    if (!are_even(&a, &b))
        return combine_rows(sign, false, a, b, batch, *out);
    out->scale = (uint8_t)(sign == '*' ? a.scale + b.scale : MAX(a.scale, b.scale));
    return combine_rows(sign, true, a, b, batch, *out);
}

/* Each quotient has a scale of its own. False if one does not fit. */
static bool divide_rows(struct operand a, struct operand b, const struct batch *batch,
                        struct numbers *out)
{
    out->scale = NO_NUMBER;
    for (uint32_t i = 0; i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        struct number x = {.units = a.units[row & a.mask], .scale = a.scales[row & a.mask]};
        struct number y = {.units = b.units[row & b.mask], .scale = b.scales[row & b.mask]};
        if (x.scale == NO_NUMBER || y.scale == NO_NUMBER || !y.units)
            x = (struct number){.scale = NO_NUMBER};
        else if (!number_divide(&x, &y, &x) || x.scale > SHORT_DIGITS ||
                 x.units != (int64_t)x.units)
            return false;
        out->units[row] = (int64_t)x.units;
        out->scales[row] = (uint8_t)x.scale;
    }
    return true;
}

FOR_EACH_ISA int vectors_compute(const struct node *node, struct batch *batch,
                                 const struct numbers **numbers, struct error *err)
{
    struct operand a, b;
    struct numbers *out;
    *numbers = NULL;
    if (!node_is_arithmetic(node) || !may_be_vector(node))
        return 0;
    set_constant(&a, &(struct number){0}); /* for a minus with nothing before it */
    int rc = node->count > 1 ? find_operand(node->operands[0], batch, &a, err) : 0;
    if (rc || !a.units || (rc = find_operand(node->operands[node->count - 1], batch, &b, err)) ||
        !b.units || (rc = numbers_new(batch, &out, err)))
        return rc;
    char sign = sign_of(node);
    if (sign == '/'   ? divide_rows(a, b, batch, out)
        : sign == '*' ? combine('*', a, b, batch, out)
        : sign == '+' ? combine('+', a, b, batch, out)
                      : combine('-', a, b, batch, out))
        *numbers = out;
    return 0;
}

/* Sets each row's truth, or joins it to the one that is there with `and`. */
HOT void compare_rows(bool is_even, struct operand a, unsigned orders, struct operand b,
                      const struct batch *batch, bool joins, uint8_t *restrict truths)
{
    for (uint32_t i = 0, count = batch->count, *rows = batch->rows; i < count; i++) {
        uint32_t row = rows[i], x_scale = scale_at(&a, is_even, row),
                 y_scale = scale_at(&b, is_even, row);
        uint32_t scale = MAX(x_scale, y_scale);
        unsigned truth = MAY_BE_NULL;
        if (is_even || __builtin_expect(scale != NO_NUMBER, 1)) {
            __int128 x = (__int128)a.units[row & a.mask] * SHORT_POWERS[scale - x_scale];
            __int128 y = (__int128)b.units[row & b.mask] * SHORT_POWERS[scale - y_scale];
            truth = truth_of(orders >> ((x >= y) + (x > y)) & 1);
        }
        truths[i] = (uint8_t)(joins ? truth_and(truths[i], truth) : truth);
    }
}

/* Gives a constant the scale of the other side, if that leaves it whole. */
static void align_constant(struct operand *constant, const struct operand *other, int64_t *room)
{
    *room = constant->units[0];
    if (constant->scale < other->scale && !align(room, constant->scale, other->scale))
        *constant = (struct operand){room, &other->scale, 0, .scale = other->scale};
}

HOT uint8_t truth_of_order(int64_t x, unsigned orders, int64_t y)
{
    return (uint8_t)truth_of(((x < y) & orders) | ((x == y) & orders >> 1) |
                             ((x > y) & orders >> 2));
}

/* For one scale on both sides. Where no row is left out, the loops become vector instructions. */
FOR_EACH_ISA static void compare_units(struct operand a, unsigned orders, struct operand b,
                                       const uint32_t *rows, uint32_t count,
                                       uint8_t *restrict truths)
{
    const bool is_dense = count && a.mask && rows[count - 1] - rows[0] == count - 1;
    if (is_dense && b.mask) {
        const int64_t *x = a.units + rows[0], *y = b.units + rows[0];
        for (uint32_t i = 0; i < count; i++)
            truths[i] = truth_of_order(x[i], orders, y[i]);
    } else if (is_dense) {
        const int64_t *x = a.units + rows[0], y = *b.units;
        for (uint32_t i = 0; i < count; i++)
            truths[i] = truth_of_order(x[i], orders, y);
    } else {
        for (uint32_t i = 0; i < count; i++)
            truths[i] =
                truth_of_order(a.units[rows[i] & a.mask], orders, b.units[rows[i] & b.mask]);
    }
}

static void compare(struct operand a, unsigned orders, struct operand b, const struct batch *batch,
                    bool joins, uint8_t *truths)
{
    int64_t aligned;
    if (are_even(&a, &b) && !b.mask)
        align_constant(&b, &a, &aligned);
    if (are_even(&a, &b) && !joins && a.scale == b.scale)
        compare_units(a, orders, b, batch->rows, batch->count, truths);
    else if (are_even(&a, &b) && !joins)
        compare_rows(true, a, orders, b, batch, false, truths);
    else
        compare_rows(false, a, orders, b, batch, joins, truths);
}

/* Two cells that are the same word, such as NA, are equal; so two columns are only ordered here. A
 * probe reads cells faster than they can be made into a vector. */
static int suits(const struct node *node, struct batch *batch, bool *does, struct error *err)
{
    uint32_t columns = 0;
    *does = !batch->labeller && (node->kind == NODE_COMPARE || node->kind == NODE_BETWEEN);
    for (uint32_t i = 0; *does && i < node->count; i++) {
        const struct node *operand = node->operands[i];
        columns += operand->kind == NODE_COLUMN;
        *does = may_be_vector(operand);
    }
    *does &= columns < 2 || node->kind != NODE_COMPARE || node->orders != ORDER_EQUAL;
    const struct numbers *numbers;
    int rc = 0;
    for (uint32_t i = 0; *does && node->probe && i < node->count; i++)
        if (node->operands[i]->kind == NODE_COLUMN)
            *does = !(rc = batch_numbers(batch, node->operands[i]->column.slot, &numbers, err)) &&
                    numbers;
    return rc;
}

int vectors_compare(const struct node *node, struct batch *batch, uint8_t **truths,
                    struct error *err)
{
    struct operand operands[3];
    bool does;
    *truths = NULL;
    int rc = suits(node, batch, &does, err);
    for (uint32_t i = 0; !rc && does && i < node->count; i++)
        does =
            !(rc = find_operand(node->operands[i], batch, &operands[i], err)) && operands[i].units;
    if (rc || !does)
        return rc;
    if (!(*truths = arena_alloc(batch->arena, batch->count)))
        return fail_memory(err);
    bool is_between = node->kind == NODE_BETWEEN;
    compare(operands[0], is_between ? ORDER_GREATER | ORDER_EQUAL : node->orders, operands[1],
            batch, false, *truths);
    if (is_between)
        compare(operands[0], ORDER_LESS | ORDER_EQUAL, operands[2], batch, true, *truths);
    return 0;
}
