/* `let`: a column that is computed when it is first asked for, and only for the rows left by then.
 */
#include "base/limits.h"
#include "base/util.h"
#include "base/vector.h"
#include "filters/stages.h"

struct let {
    struct producer producer;
    struct expr *expr;
};

static int make_numbers(const struct producer *producer, struct batch *batch, uint32_t slot,
                        const struct numbers **numbers, struct error *err)
{
    (void)slot;
    return expr_numbers(CONTAINER_OF(producer, struct let, producer)->expr, batch, numbers, err);
}

static int make_dictionary(const struct producer *producer, struct batch *batch, uint32_t slot,
                           const struct dictionary **dictionary, struct error *err)
{
    (void)slot;
    return expr_dictionary(CONTAINER_OF(producer, struct let, producer)->expr, batch, dictionary,
                           err);
}

static int write_numbers(const struct numbers *numbers, struct batch *batch, struct cell *cells,
                         struct error *err)
{
    size_t size = (size_t)batch->count * SHORT_TEXT_SIZE;
    int rc = batch_grow(batch, size, err);
    char *end = rc ? NULL : arena_alloc(batch->arena, size);
    if (!end)
        return rc ? rc : fail_memory(err);
    for (uint32_t i = 0; i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        cells[row] = EMPTY_CELL;
        if (numbers->scales[row] == NO_NUMBER)
            continue;
        end += SHORT_TEXT_SIZE;
        char *start = numbers_write(numbers->units[row], numbers->scales[row], '.', end);
        cells[row] = (struct cell){start, (uint32_t)(end - start), CELL_BARE | CELL_NUMBER};
    }
    return 0;
}

/* A bare column comes out as it is written, which its numbers do not say. */
static int make_cells(const struct expr *expr, struct batch *batch, uint32_t slot,
                      struct column *column, struct error *err)
{
    const struct numbers *numbers = NULL;
    const struct dictionary *dictionary;
    int rc = expr_is_arithmetic(expr) ? batch_numbers(batch, slot, &numbers, err) : 0;
    if (rc || numbers)
        return rc ? rc : write_numbers(numbers, batch, column->cells, err);
    if ((rc = batch_dictionary(batch, slot, &dictionary, err)) || !dictionary)
        return rc ? rc : expr_column(expr, batch, column, err);
    for (uint32_t i = 0; i < batch->count; i++)
        column->cells[batch->rows[i]] = dictionary->entries[dictionary->codes[batch->rows[i]]];
    return 0;
}

static int compute(const struct producer *producer, struct batch *batch, uint32_t slot,
                   struct column *column, struct error *err)
{
    const struct expr *expr = CONTAINER_OF(producer, struct let, producer)->expr;
    int rc = make_cells(expr, batch, slot, column, err);
    for (uint32_t i = 0; !rc && batch->labeller && i < expr->slot_count; i++)
        rc = batch_label_column(batch, expr->slots[i], column, err);
    return rc;
}

const struct expr *let_expression(const struct pipeline *pipeline, uint32_t slot)
{
    const struct producer *producer = pipeline->producers[slot];
    return producer->make == compute ? CONTAINER_OF(producer, struct let, producer)->expr : NULL;
}

static int add_slot(struct pipeline *pipeline, struct expr *expr, uint32_t *slot, struct error *err)
{
    struct let *let = ARENA_NEW(pipeline->arena, struct let, 1);
    if (!let)
        return fail_memory(err);
    *let = (struct let){{compute, true, make_numbers, make_dictionary}, expr};
    pipeline_use(pipeline, expr);
    return pipeline_add_slot(pipeline, &let->producer, slot, err);
}

int let_slot(struct plan *plan, struct pipeline *pipeline, const char *expression, uint32_t *slot,
             struct error *err)
{
    struct expr_scope scope = plan_scope(plan, pipeline);
    struct expr *expr;
    int rc = expr_parse(pipeline->arena, expression, &scope, &expr, err);
    if (rc)
        return rc;
    const char *name = query_unquoted(pipeline->arena, text_trim(text_of(expression)));
    if (!name)
        return fail_memory(err);
    const struct field *field = schema_find(&pipeline->schema, text_of(name));
    if (!field || expr->slot_count != 1 || expr->slots[0] != field->slot)
        return add_slot(pipeline, expr, slot, err);
    *slot = field->slot;
    pipeline->used[*slot] = true;
    return 0;
}

int let_slot_in(const struct expr_scope *scope, struct pipeline *pipeline, const char *expression,
                uint32_t *slot, struct error *err)
{
    struct expr *expr;
    int rc = expr_parse(pipeline->arena, expression, scope, &expr, err);
    return rc ? rc : add_slot(pipeline, expr, slot, err);
}

int let_name(struct pipeline *pipeline, const char *name, uint32_t slot, struct error *err)
{
    struct schema *schema = &pipeline->schema;
    /* Earlier steps still look at these fields, but never past their own count. Only fields with an
     * index are known to have room for more, and the others are few. */
    if ((!schema->index || schema_find(schema, text_of(name))) &&
        schema_copy(schema, pipeline->arena, err))
        return ENOMEM;
    const struct field *replaced = schema_find(schema, text_of(name));
    if (replaced)
        schema->fields[replaced - schema->fields] = (struct field){replaced->name, .slot = slot};
    else if (schema->count == MAX_COLUMNS)
        return fail(err, E2BIG, "more than %d columns", MAX_COLUMNS);
    return replaced ? 0 : schema_add(schema, pipeline->arena, name, slot, err);
}

int let_add(struct plan *plan, const struct plan_node *node, struct pipeline **rows,
            struct error *err)
{
    const struct expr_scope scope = plan_scope(plan, *rows);
    uint32_t slot;
    int rc = let_slot_in(&scope, *rows, node->let.expression, &slot, err);
    return rc ? rc : let_name(*rows, node->let.name, slot, err);
}
