#include "expr/evaluate.h"

#include "expr/choices.h"
#include "expr/function.h"

static struct cell cleaned(struct workspace *space, struct cell cell, enum cleaning cleaning)
{
    struct text text = cell_text(cell);
    if (cleaning == CELLS_CLEANED && !text_is_printable(text)) {
        struct value value = {.kind = VALUE_CELL, .cell = cell};
        value_fold(space, &value, FOLD_FORM);
        if (value.kind == VALUE_FAULT)
            return cell_of_fault(value.fault);
        text = cell_text(value.cell);
    }
    text = cleaning == CELLS_CLEANED ? text_unwrap(text) : text_trim(text);
    return (struct cell){text.data, (uint32_t)text.len, cell.flags};
}

static void note_changes(struct evaluator *evaluator, struct cell cell)
{
    struct cell trimmed = cleaned(&evaluator->space, cell, CELLS_TRIMMED);
    struct cell clean = cleaned(&evaluator->space, cell, CELLS_CLEANED);
    if (trimmed.len != cell.len)
        evaluator->changed_by |= 1U << CELLS_TRIMMED;
    if (cell_fault(clean) || !text_equal(cell_text(clean), cell_text(trimmed)))
        evaluator->changed_by |= 1U << CELLS_CLEANED;
}

static struct value read_column(struct evaluator *evaluator, const struct node *node)
{
    struct cell cell = evaluator->columns[node->column.slot].cells[evaluator->row];
    if (evaluator->space.caseless && !cell_fault(cell)) {
        if (evaluator->cleaning != CELLS_CLEANED)
            note_changes(evaluator, cell);
        if (evaluator->cleaning != CELLS_AS_WRITTEN)
            cell = cleaned(&evaluator->space, cell, evaluator->cleaning);
    }
    return value_of_cell(&evaluator->space, cell, node->column.name);
}

/* A null argument decides the result, whatever a fault beside it stands for. */
static struct value call(struct evaluator *evaluator, const struct node *node)
{
    struct value arguments[MOST_ARGUMENTS];
    const struct fault *fault = NULL;
    for (uint32_t i = 0; i < node->count; i++) {
        arguments[i] = evaluate(evaluator, node->operands[i]);
        function_convert(node->function, i, &evaluator->space, &arguments[i]);
        if (arguments[i].kind == VALUE_NULL)
            return value_null();
        if (arguments[i].kind == VALUE_FAULT && !fault)
            fault = arguments[i].fault;
    }
    if (fault)
        return value_of_fault(fault);
    return node->function->call(&evaluator->space, arguments, node->count);
}

static struct value concat(struct evaluator *evaluator, const struct node *node)
{
    struct workspace *space = &evaluator->space;
    struct cell *parts = arena_alloc(&space->scratch, node->count * sizeof *parts);
    if (!parts)
        return value_out_of_memory(space);
    struct value whole = {.kind = VALUE_CELL, .cell = EMPTY_CELL};
    size_t len = 0;
    for (uint32_t i = 0; i < node->count; i++) {
        struct value part = evaluate(evaluator, node->operands[i]);
        value_to_text(space, &part);
        if (part.kind == VALUE_FAULT)
            return part;
        if (part.column && !whole.column)
            whole = part;
        parts[i] = part.cell;
        len += part.cell.len;
    }
    char *room = value_room(space, len, &whole);
    if (!room)
        return whole;
    value_set_text(&whole, (struct text){room, len});
    for (uint32_t i = 0; i < node->count; i++)
        room = mempcpy(room, parts[i].text, parts[i].len);
    return whole;
}

static struct value coalesce(struct evaluator *evaluator, const struct node *node)
{
    struct value value = evaluate(evaluator, node->operands[0]);
    for (uint32_t i = 1; i < node->count && value_is_empty(&value); i++)
        value = evaluate(evaluator, node->operands[i]);
    return value;
}

static struct value otherwise(struct evaluator *evaluator, const struct node *node)
{
    return node->count > 2 ? evaluate(evaluator, node->operands[2]) : value_null();
}

static bool same_value(struct workspace *space, struct value a, struct value b)
{
    struct cell x = value_cell(space, a);
    struct cell y = value_cell(space, b);
    return a.kind == b.kind && x.flags == y.flags && !cell_fault(x) &&
           text_equal(cell_text(x), cell_text(y));
}

static struct value choose(struct evaluator *evaluator, const struct node *node)
{
    struct outcome test = evaluate_condition(evaluator, node->operands[0]);
    if (!(test.truths & MAY_BE_TRUE))
        return otherwise(evaluator, node);
    struct value value = evaluate(evaluator, node->operands[1]);
    if (test.truths == MAY_BE_TRUE ||
        same_value(&evaluator->space, value, otherwise(evaluator, node)))
        return value;
    return value_of_fault(test.fault);
}

static struct value value_of_outcome(struct outcome outcome)
{
    if (!truth_is_certain(outcome.truths))
        return value_of_fault(outcome.fault);
    if (outcome.truths == MAY_BE_NULL)
        return value_null();
    return value_of_truth(outcome.truths == MAY_BE_TRUE);
}

struct value evaluate(struct evaluator *evaluator, const struct node *node)
{
    switch (node->kind) {
    case NODE_CONSTANT:
        return node->constant;
    case NODE_COLUMN:
        return read_column(evaluator, node);
    case NODE_VARIABLE:
    case NODE_ENTRY:
        return evaluator->environment(evaluator, node);
    case NODE_CALL:
        return call(evaluator, node);
    case NODE_CONCAT:
        return concat(evaluator, node);
    case NODE_COALESCE:
        return coalesce(evaluator, node);
    case NODE_IF:
        return choose(evaluator, node);
    default:
        return value_of_outcome(evaluate_condition(evaluator, node));
    }
}

/* Keeps a fault only while it leaves something open, so a message never blames the wrong cell. */
static struct outcome merge(unsigned truths, struct outcome a, struct outcome b)
{
    if (truth_is_certain(truths))
        return (struct outcome){truths, NULL};
    bool a_matters = a.fault && ((a.truths & MAY_BE_TRUE) || !b.fault);
    return (struct outcome){truths, a_matters ? a.fault : b.fault};
}

/* `and` or `or`. It stops at an operand that decides it. */
static struct outcome test_joined(struct evaluator *evaluator, const struct node *node)
{
    bool is_and = node->kind == NODE_AND;
    struct outcome all = {truth_of(is_and), NULL};
    for (uint32_t i = 0; i < node->count && all.truths != truth_of(!is_and); i++) {
        struct outcome next = evaluate_condition(evaluator, node->operands[i]);
        all = merge((is_and ? truth_and : truth_or)(all.truths, next.truths), all, next);
    }
    return all;
}

static struct outcome compare_with(struct evaluator *evaluator, struct value value, unsigned orders,
                                   const struct node *other)
{
    return value_compare(&evaluator->space, value, orders, evaluate(evaluator, other));
}

static struct outcome test_between(struct evaluator *evaluator, const struct node *node)
{
    struct value value = evaluate(evaluator, node->operands[0]);
    struct outcome low =
        compare_with(evaluator, value, ORDER_GREATER | ORDER_EQUAL, node->operands[1]);
    struct outcome high =
        compare_with(evaluator, value, ORDER_LESS | ORDER_EQUAL, node->operands[2]);
    return merge(truth_and(low.truths, high.truths), low, high);
}

/* Adds to `any` whether the value equals one of these items. */
static struct outcome test_items(struct evaluator *evaluator, struct value value,
                                 const struct node *const *items, uint32_t count,
                                 struct outcome any)
{
    for (uint32_t i = 0; i < count && any.truths != MAY_BE_TRUE; i++) {
        struct outcome next = compare_with(evaluator, value, ORDER_EQUAL, items[i]);
        any = merge(truth_or(any.truths, next.truths), any, next);
    }
    return any;
}

static struct outcome test_in(struct evaluator *evaluator, const struct node *node)
{
    const struct choices *choices = node->choices;
    struct value value = evaluate(evaluator, node->operands[0]);
    struct outcome any = {MAY_BE_FALSE, NULL};
    if (!choices)
        return test_items(evaluator, value, (const struct node *const *)node->operands + 1,
                          node->count - 1, any);
    for (uint32_t run = 0; run < choices->run_count; run++) {
        uint32_t count;
        const struct node *const *near =
            choices_near(choices, run, &evaluator->space, value, &count);
        any = test_items(evaluator, value, near, count, any);
    }
    return test_items(evaluator, value, choices->others, choices->other_count, any);
}

static struct outcome test_null(struct evaluator *evaluator, const struct node *node)
{
    struct value value = evaluate(evaluator, node->operands[0]);
    if (value.kind == VALUE_FAULT)
        return value_test(&evaluator->space, value);
    return (struct outcome){truth_of(value_is_empty(&value)), NULL};
}

/* For a pattern that is no constant: the forms that this evaluation needs. */
static int compile_now(struct workspace *space, struct text source, struct patterns *patterns,
                       struct error *err)
{
    if (!space->caseless)
        return pattern_compile(&space->scratch, source, 0, &patterns->written, err);
    int rc = pattern_compile(&space->scratch, source, PATTERN_CASELESS, &patterns->caseless, err);
    return rc ? rc : pattern_compile_folded(&space->scratch, source, 0, &patterns->folded, err);
}

/* Folded text is only a second chance, since it has no capitals for `\p{Lu}` to find. */
static enum match match_caseless(struct evaluator *evaluator, const struct patterns *patterns,
                                 struct value subject)
{
    struct matcher *matcher = &evaluator->space.matcher;
    enum match found = pattern_match(patterns->caseless, matcher, cell_text(subject.cell));
    if (found != MATCH_NO || (!patterns->folded && text_is_ascii(cell_text(subject.cell))))
        return found;
    value_fold(&evaluator->space, &subject, FOLD_CASE);
    if (subject.kind == VALUE_FAULT)
        return MATCH_PAST_LIMIT;
    return pattern_match(patterns->folded ? patterns->folded : patterns->caseless, matcher,
                         cell_text(subject.cell));
}

static struct value match(struct evaluator *evaluator, const struct node *node)
{
    struct workspace *space = &evaluator->space;
    struct value subject = evaluate(evaluator, node->operands[0]);
    struct value source = evaluate(evaluator, node->operands[1]);
    value_to_text(space, &subject);
    value_to_text(space, &source);
    if (subject.kind <= VALUE_FAULT || source.kind <= VALUE_FAULT)
        return subject.kind <= source.kind ? subject : source;
    struct patterns patterns = node->patterns;
    struct error err;
    if (!patterns.written && compile_now(space, cell_text(source.cell), &patterns, &err))
        return err.code == ENOMEM ? value_out_of_memory(space)
                                  : value_unreadable(space, &source, "a regular expression");
    enum match found = space->caseless ? match_caseless(evaluator, &patterns, subject)
                                       : pattern_match(patterns.written, &evaluator->space.matcher,
                                                       cell_text(subject.cell));
    if (found > MATCH_YES)
        return value_of_failed_match(space, found, cell_text(source.cell));
    return value_of_truth(found == MATCH_YES);
}

static struct outcome test_branches(struct evaluator *evaluator, const struct node *node)
{
    struct outcome test = evaluate_condition(evaluator, node->operands[0]);
    struct outcome yes = {0, NULL};
    struct outcome no = {0, NULL};
    if (test.truths & MAY_BE_TRUE)
        yes = evaluate_condition(evaluator, node->operands[1]);
    if (test.truths != MAY_BE_TRUE)
        no = node->count > 2 ? evaluate_condition(evaluator, node->operands[2])
                             : (struct outcome){MAY_BE_NULL, NULL};
    unsigned truths = yes.truths | no.truths;
    return merge(truths, merge(truths, yes, no), test);
}

static struct outcome test_first_known(struct evaluator *evaluator, const struct node *node)
{
    struct outcome first = {MAY_BE_NULL, NULL};
    for (uint32_t i = 0; i < node->count && (first.truths & MAY_BE_NULL); i++) {
        struct outcome next = evaluate_condition(evaluator, node->operands[i]);
        first = merge((first.truths & ~(unsigned)MAY_BE_NULL) | next.truths, first, next);
    }
    return first;
}

struct outcome evaluate_condition(struct evaluator *evaluator, const struct node *node)
{
    switch (node->kind) {
    case NODE_NOT: {
        struct outcome inner = evaluate_condition(evaluator, node->operands[0]);
        return (struct outcome){truth_not(inner.truths), inner.fault};
    }
    case NODE_AND:
    case NODE_OR:
        return test_joined(evaluator, node);
    case NODE_COMPARE:
        return compare_with(evaluator, evaluate(evaluator, node->operands[0]), node->orders,
                            node->operands[1]);
    case NODE_BETWEEN:
        return test_between(evaluator, node);
    case NODE_IN:
        return test_in(evaluator, node);
    case NODE_IS_NULL:
        return test_null(evaluator, node);
    case NODE_MATCH:
        return value_test(&evaluator->space, match(evaluator, node));
    case NODE_IF:
        return test_branches(evaluator, node);
    case NODE_COALESCE:
        return test_first_known(evaluator, node);
    default:
        return value_test(&evaluator->space, evaluate(evaluator, node));
    }
}

void evaluator_free(struct evaluator *evaluator)
{
    arena_free(&evaluator->space.scratch);
    matcher_free(&evaluator->space.matcher);
}
