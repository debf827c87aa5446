/* `having`: a condition on groups. As in SQL it may call aggregates, which are computed as columns
 * of their own and dropped afterwards. */
#include <ctype.h>

#include "base/util.h"
#include "filters/stages.h"

static const char *const AGGREGATES[] = {"count", "count_distinct", "sum",   "avg", "min",
                                         "max",   "median",         "stddev"};

struct having {
    struct buf condition;
    struct buf aggregates;
    uint32_t added;
};

static size_t word_length(const char *text)
{
    size_t len = 0;
    while (isalnum((uint8_t)text[len]) || text[len] == '_' || (uint8_t)text[len] >= 0x80)
        len++;
    return len;
}

/* The length of the call of an aggregate that `text` starts with, or 0. */
static size_t call_length(const char *text)
{
    struct text word = {text, word_length(text)};
    bool is_aggregate = false;
    for (size_t i = 0; i < COUNT_OF(AGGREGATES); i++)
        is_aggregate |= text_same_name(word, text_of(AGGREGATES[i]));
    const char *open = text + word.len + strspn(text + word.len, " ");
    if (!is_aggregate || *open != '(')
        return 0;
    struct text rest = text_of(open + 1), argument;
    query_next_item(&rest, ')', &argument);
    return rest.data ? (size_t)(rest.data - text) : 0;
}

static void add_heading(struct buf *out, struct text call, uint32_t number)
{
    buf_add_char(out, '"');
    for (size_t i = 0; i < call.len; i++)
        buf_add(out, call.data[i] == '"' ? "\"\"" : &call.data[i], 1 + (call.data[i] == '"'));
    buf_printf(out, " #%u\"", number);
}

static void lift_calls(struct having *having, struct text text)
{
    for (size_t at = 0, len; at < text.len; at += len) {
        struct text call = {text.data + at, len = call_length(text.data + at)};
        if (len == 0) {
            len = MAX(word_length(call.data), query_closing_quote(text, at) - at + 1);
            buf_add(&having->condition, call.data, len);
            continue;
        }
        add_heading(&having->condition, call, ++having->added);
        if (having->aggregates.len)
            buf_add_char(&having->aggregates, ',');
        add_heading(&having->aggregates, call, having->added);
        buf_printf(&having->aggregates, "=%.*s", (int)call.len, call.data);
    }
}

int having_add(struct plan *plan, struct pipeline **pipeline, const struct query *query,
               struct error *err)
{
    if (!query->having)
        return group_add(plan, pipeline, query, err);
    struct having having = {0};
    buf_add_string(&having.aggregates, query->agg ? query->agg : "");
    lift_calls(&having, text_of(query->having));
    struct query *wider = ARENA_NEW(&plan->arena, struct query, 1);
    const char *condition = arena_string(&plan->arena, buf_string(&having.condition));
    const char *aggregates = arena_string(&plan->arena, buf_string(&having.aggregates));
    bool failed = having.condition.failed || having.aggregates.failed;
    buf_free(&having.condition);
    buf_free(&having.aggregates);
    if (failed || !wider || !condition || !aggregates)
        return fail_memory(err);
    *wider = *query;
    wider->agg = *aggregates ? aggregates : NULL;
    if (group_add(plan, pipeline, wider, err))
        return having.added ? fail_within(err, "with the aggregates of having")
                            : error_code(err->code);
    if (where_add(plan, *pipeline, condition, err))
        return fail_within(err, "having");
    (*pipeline)->schema.count -= having.added;
    return 0;
}
