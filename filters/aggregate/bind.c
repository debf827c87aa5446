/* From a call of an aggregate to its kind and its argument's slot, for `agg` and `window`. */
#include "base/util.h"
#include "filters/aggregate/aggregate.h"
#include "filters/stages.h"
#include "filters/types.h"

/* A number here is a number, not a position; and 'text' is text. */
static int find_argument(struct plan *plan, struct pipeline *pipeline, const char *argument,
                         struct field *found, struct error *err)
{
    const struct field *field;
    *found = (struct field){.name = argument};
    if (text_to_count(text_of(argument), &(uint64_t){0}) || *argument == '\'' ||
        cols_find(pipeline, text_of(argument), &field, err))
        return let_slot(plan, pipeline, argument, &found->slot, err);
    *found = *field;
    pipeline->used[found->slot] = true;
    return 0;
}

int aggregate_bind(struct plan *plan, struct pipeline *pipeline, const struct query_aggregate *call,
                   struct aggregate *aggregate, struct error *err)
{
    struct field first, second;
    *aggregate = (struct aggregate){
        call->function < WINDOW_ROW_NUMBER ? AGGREGATE_KINDS[call->function] : NULL, NO_SLOT,
        .text = call->call, .share = call->share};
    int rc = call->argument ? find_argument(plan, pipeline, call->argument, &first, err) : 0;
    if (rc || !call->argument)
        return rc;
    aggregate->slot = first.slot;
    aggregate->column = first.name;
    if (call->function == AGG_COUNT)
        return types_without_words(plan, pipeline, &aggregate->slot, err);
    if (call->function != AGG_CORR ||
        (rc = find_argument(plan, pipeline, call->other, &second, err)))
        return rc;
    return correlation_add_pairs(pipeline, first, second, &aggregate->slot, err);
}
