/* `window` and `distinct`. The rows are numbered, sorted by partition and order, passed over
 * (pass.h), and sorted back. All that is large lies in those sorts, and so can spill. */
#include "base/util.h"
#include "filters/sort/numbered.h"
#include "filters/sort/sort.h"
#include "filters/stages.h"
#include "filters/window/pass.h"

static int find_columns(struct pipeline *rows, const struct query_list *list, struct schema *found,
                        struct error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < list->count; i++) {
        const struct field *field;
        if (!(rc = cols_find(rows, list->items[i], &field, err)))
            rc = schema_add_like(found, rows->arena, field, field->slot, err);
    }
    return rc;
}

/* Sorts `*rows` for a pass, which is given them, its partition and its keys. */
static int arrange(struct plan *plan, struct schema by, const struct query_list *order,
                   struct pipeline **rows, struct window_pass *pass, struct error *err)
{
    struct sort_key *keys = ARENA_NEW(&plan->arena, struct sort_key, order->count + 1);
    uint32_t count = by.count > 0;
    int rc = !keys      ? fail_memory(err)
             : by.count ? compound_add(*rows, by, false, &keys->field, err)
                        : 0;
    for (size_t i = 0; !rc && i < order->count; i++)
        if (sort_key_find(*rows, order->items[i], &keys[count++], err))
            return fail_within(err, "order");
    for (uint32_t k = 0; !rc && k < count; k++)
        rc = schema_add(&pass->keys, &plan->arena, keys[k].field.name, keys[k].field.slot, err);
    if (rc || (count && (rc = sort_as_a_means(plan, keys, count, rows, err))))
        return rc;
    pass->rows = *rows;
    pass->partition = by.count ? keys->field.slot : NO_SLOT;
    pass->bad_is_null = plan->target->bad_is_null;
    return 0;
}

struct window {
    struct window_pass forward, reverse;
    struct window_call **calls; /* by item: that whose slot has its value; NULL for a formula */
};

static int bind_call(struct plan *plan, struct window *window, const struct query_aggregate *item,
                     bool is_ordered, struct window_call **bound, struct error *err)
{
    struct window_pass *pass = item->function == WINDOW_LEAD ? &window->reverse : &window->forward;
    struct aggregate aggregate;
    int rc = aggregate_bind(plan, window->forward.rows, item, &aggregate, err);
    if (rc)
        return rc;
    struct window_call *call = *bound = &pass->calls[pass->count++];
    *call = (struct window_call){.argument = aggregate.slot, .distance = item->distance};
    call->kind = item->function == WINDOW_ROW_NUMBER   ? CALL_ROW_NUMBER
                 : item->function == WINDOW_RANK       ? CALL_RANK
                 : item->function == WINDOW_DENSE_RANK ? CALL_DENSE_RANK
                 : !aggregate.kind                     ? CALL_BEHIND
                 : is_ordered                          ? CALL_RUNNING
                                                       : CALL_CLOSING;
    pass->counts_rows |= call->kind <= CALL_DENSE_RANK;
    if (call->kind == CALL_CLOSING)
        *(*bound = &window->reverse.calls[window->reverse.count++]) =
            (struct window_call){CALL_SPREAD, .closing = call};
    return aggregate.kind
               ? running_open(&call->running, aggregate, pass->bad_is_null, &plan->arena, err)
               : 0;
}

static int add_reverse(struct plan *plan, struct window *window, struct pipeline **rows,
                       struct error *err)
{
    struct window_pass *pass = &window->reverse;
    uint32_t place;
    int rc = numbered_add(*rows, &place, err);
    if (rc || (rc = sort_by_number(plan, place, true, rows, err)))
        return rc;
    pass->rows = *rows;
    pass->partition = window->forward.partition;
    pass->keys = window->forward.keys;
    for (struct window_call *call = pass->calls; call < pass->calls + pass->count; call++)
        call->argument = call->closing ? call->closing->slot : call->argument;
    return window_pass_add(pass, err);
}

static int name_columns(struct plan *plan, const struct window *window,
                        const struct query_aggregates *items, struct pipeline *rows,
                        struct error *err)
{
    struct expr_scope scope = plan_scope(plan, rows);
    int rc = schema_copy(&scope.calls, &plan->arena, err);
    for (size_t i = 0; !rc && i < items->count; i++) {
        const struct query_aggregate *item = &items->items[i];
        uint32_t slot = window->calls[i] ? window->calls[i]->slot : 0;
        if (!window->calls[i] && (rc = let_slot_in(&scope, rows, item->call, &slot, err)))
            break;
        rc = item->heading ? let_name(rows, item->heading, slot, err)
                           : schema_add(&scope.calls, &plan->arena, item->call, slot, err);
    }
    return rc;
}

int window_add(struct plan *plan, const struct plan_node *node, struct pipeline **rows,
               struct error *err)
{
    const struct query_aggregates *items = &node->window.items;
    struct window *window = ARENA_NEW(&plan->arena, struct window, 1);
    struct window_call *calls = ARENA_NEW(&plan->arena, struct window_call, 2 * items->count);
    const struct pipeline *input = *rows;
    struct schema by = {0};
    uint32_t place;
    if (!window || !calls ||
        !(window->calls = ARENA_NEW(&plan->arena, struct window_call *, items->count)))
        return fail_memory(err);
    window->forward.calls = calls;
    window->reverse.calls = calls + items->count;
    if (find_columns(*rows, &node->window.by, &by, err))
        return fail_within(err, "by");
    int rc = numbered_add(*rows, &place, err);
    if (!rc)
        rc = arrange(plan, by, &node->window.order, rows, &window->forward, err);
    for (size_t i = 0; !rc && i < items->count; i++)
        if (items->items[i].function != AGG_FORMULA)
            rc = bind_call(plan, window, &items->items[i], node->window.order.count,
                           &window->calls[i], err);
    if (rc || (rc = window_pass_add(&window->forward, err)) ||
        (window->reverse.count && (rc = add_reverse(plan, window, rows, err))) ||
        (*rows != input && (rc = sort_by_number(plan, place, false, rows, err))))
        return rc;
    (*rows)->has_subject = false; /* a row now tells of others */
    return name_columns(plan, window, items, *rows, err);
}

struct distinct_rows {
    struct window_pass pass;
    struct window_call row_number;
    struct stage keep;
};

static int keep_first_rows(struct stage *stage, struct task *task, struct error *err)
{
    const struct distinct_rows *distinct = CONTAINER_OF(stage, struct distinct_rows, keep);
    struct batch *batch = &task->batch;
    const struct cell *numbers = batch->columns[distinct->row_number.slot].cells;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < batch->count; i++)
        if (text_equal(cell_text(numbers[batch->rows[i]]), text_of("1")))
            batch->rows[kept++] = batch->rows[i];
    batch->count = kept;
    return batch_label_rows(batch, distinct->pass.partition, err);
}

int distinct_rows_add(struct plan *plan, const struct plan_node *node, struct pipeline **rows,
                      struct error *err)
{
    struct distinct_rows *distinct = ARENA_NEW(&plan->arena, struct distinct_rows, 1);
    struct schema by = node->cols.count ? (struct schema){0} : (*rows)->schema;
    uint32_t place;
    if (!distinct)
        return fail_memory(err);
    *distinct = (struct distinct_rows){{.calls = &distinct->row_number, .count = 1},
                                       {CALL_ROW_NUMBER, .argument = NO_SLOT},
                                       {.run = keep_first_rows}};
    int rc = find_columns(*rows, &node->cols, &by, err);
    if (rc || (rc = numbered_add(*rows, &place, err)) ||
        (rc = arrange(plan, by, &(struct query_list){0}, rows, &distinct->pass, err)) ||
        (rc = window_pass_add(&distinct->pass, err)))
        return rc;

    pipeline_add_stage(*rows, &distinct->keep);
    return sort_by_number(plan, place, false, rows, err);
}
