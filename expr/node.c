/* Builds nodes, and finds all that is wrong with them before any row is read. */
#include "expr/node.h"

#include "base/util.h"
#include "expr/choices.h"
#include "expr/evaluate.h"
#include "expr/function.h"
#include "expr/probe.h"

/* Evaluation recurses, so a long chain such as a+a+a+... needs a bound as brackets do. */
enum { MAX_HEIGHT = 600 };

struct node *node_new(struct arena *arena, enum node_kind kind)
{
    struct node *node = ARENA_NEW(arena, struct node, 1);
    if (node)
        node->kind = kind;
    return node;
}

struct node *node_add(struct arena *arena, struct node *node, struct node *operand)
{
    if (!node)
        return NULL;
    node->operands = arena_extend(arena, node->operands, node->count, sizeof(struct node *));
    if (!node->operands)
        return NULL;
    node->operands[node->count++] = operand;
    node->height = MAX(node->height, operand->height + 1);
    return node;
}

static bool may_be_condition(const struct node *node)
{
    if (node->kind == NODE_CALL)
        return node->function->is_condition;
    if (node->kind != NODE_CONSTANT)
        return node->kind != NODE_CONCAT;
    struct workspace space = {.bad_is_null = true};
    return node->constant.kind == VALUE_NULL ||
           value_test(&space, node->constant).truths != MAY_BE_NULL;
}

int node_require_condition(const struct node *node, struct error *err)
{
    if (may_be_condition(node))
        return 0;
    return fail(err, EINVAL,
                "a value stands where a condition is needed: compare it with =, < or >");
}

static int check_conditions(const struct node *node, uint32_t count, struct error *err)
{
    int rc = 0;
    for (uint32_t i = 0; i < count && !rc; i++)
        rc = node_require_condition(node->operands[i], err);
    return rc;
}

/* A quoted constant takes its type from what it holds and from the comparison. One that stays a
 * cell is read as the other side suggests: `true`, '9:05' in an equality, and '03/04/24'. */
static enum value_kind type_constant(struct value *value, bool ordered)
{
    if (moment_read_iso(cell_text(value->cell), &value->moment))
        return VALUE_TIME;
    if (ordered && number_read(value->cell, &value->number) == READOUT_OK)
        return VALUE_NUMBER;
    enum readout readout = moment_read(value->cell, &value->moment);
    if (!ordered) {
        bool is_truth = (value->cell.flags & CELL_BARE) && cell_truth(value->cell) >= 0;
        return is_truth || (readout == READOUT_OK && value->moment.is_clock) ? VALUE_CELL
                                                                             : VALUE_TEXT;
    }
    if (readout == READOUT_OK)
        return value->moment.has_short_year ? VALUE_CELL : VALUE_TIME;
    return readout == READOUT_IN_DOUBT ? VALUE_CELL : VALUE_TEXT;
}

static void type_constants(struct node *node, bool ordered)
{
    for (uint32_t i = 0; i < node->count; i++) {
        struct value *value = &node->operands[i]->constant;
        if (node->operands[i]->kind == NODE_CONSTANT && value->kind == VALUE_CELL)
            value->kind = type_constant(value, ordered);
    }
}

static int raise_fault(const struct value *value, struct error *err)
{
    if (value->kind != VALUE_FAULT)
        return 0;
    return fail(err, value->fault->code, "%s", value->fault->message);
}

static int check_arguments(const struct node *node, struct workspace *space, struct error *err)
{
    int rc = 0;
    for (uint32_t i = 0; i < node->count && !rc; i++) {
        if (node->operands[i]->kind != NODE_CONSTANT)
            continue;
        struct value argument = node->operands[i]->constant;
        function_convert(node->function, i, space, &argument);
        rc = raise_fault(&argument, err);
    }
    return rc ? fail_within(err, "%s", node->function->name) : 0;
}

static int compile_patterns(struct arena *arena, struct node *node, struct error *err)
{
    const struct node *source = node->operands[1];
    if (source->kind != NODE_CONSTANT || !source->constant.cell.len)
        return 0;
    struct text text = cell_text(source->constant.cell);
    struct patterns *patterns = &node->patterns;
    int rc = pattern_compile(arena, text, PATTERN_JIT, &patterns->written, err);
    if (!rc)
        rc = pattern_compile(arena, text, PATTERN_JIT | PATTERN_CASELESS, &patterns->caseless, err);
    return rc ? rc : pattern_compile_folded(arena, text, PATTERN_JIT, &patterns->folded, err);
}

static int check(struct arena *arena, struct node *node, struct workspace *space, struct error *err)
{
    switch (node->kind) {
    case NODE_CALL:
        return check_arguments(node, space, err);
    case NODE_IF:
        return check_conditions(node, 1, err);
    case NODE_NOT:
    case NODE_AND:
    case NODE_OR:
        return check_conditions(node, node->count, err);
    case NODE_COMPARE:
    case NODE_BETWEEN:
    case NODE_IN:
        type_constants(node, node->kind == NODE_BETWEEN ||
                                 (node->kind == NODE_COMPARE && node->orders != ORDER_EQUAL));
        return node->kind == NODE_IN ? choices_prepare(arena, node, err) : 0;
    case NODE_MATCH:
        return compile_patterns(arena, node, err);
    default:
        return 0;
    }
}

/* Works out a call on constants, so that `x < -5` is as fast as `x < 5`. */
static int fold(struct arena *arena, struct node *node, struct evaluator *evaluator,
                struct error *err)
{
    for (uint32_t i = 0; i < node->count; i++)
        if (node->operands[i]->kind != NODE_CONSTANT)
            return 0;
    struct value value = evaluate(evaluator, node);
    if (value.kind == VALUE_FAULT)
        return raise_fault(&value, err);
    /* The tail of a number points into an operand, which lasts. */
    value.cell.text = arena_copy(arena, value.cell.text, value.cell.len);
    if (!value.cell.text)
        return fail_memory(err);
    *node = (struct node){.kind = NODE_CONSTANT, .constant = value};
    return 0;
}

int node_finish(struct arena *arena, struct node *node, struct error *err)
{
    if (node->height > MAX_HEIGHT)
        return fail(err, E2BIG, "the expression has more than %d operations in a row", MAX_HEIGHT);
    struct evaluator evaluator = {0};
    int rc = check(arena, node, &evaluator.space, err);
    if (!rc && (node->kind == NODE_CALL || node->kind == NODE_CONCAT))
        rc = fold(arena, node, &evaluator, err);
    evaluator_free(&evaluator);
    return rc ? rc : probe_prepare(arena, node, err);
}
