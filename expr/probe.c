/* Recognises the tests that have a probe, and lays out their constants. */
#include "expr/probe.h"

#include "base/limits.h"

static int lay_out_numbers(struct arena *arena, struct probe *probe, struct error *err)
{
    probe->ranges = ARENA_NEW(arena, struct unit_range, (size_t)SHORT_DIGITS * probe->count);
    if (!probe->ranges)
        return fail_memory(err);
    for (uint32_t i = 0; i < SHORT_DIGITS * probe->count; i++) {
        const struct span *span = &probe->spans[i % probe->count];
        uint32_t scale = i / probe->count;
        int64_t first = INT64_MIN / 2;
        int64_t end = INT64_MAX / 2;
        bool exact;
        if (span->low) {
            first = number_units_at(&span->low->number, scale, &exact);
            first += !exact || span->low_excluded;
        }
        if (span->high) {
            end = number_units_at(&span->high->number, scale, &exact);
            end += !exact || !span->high_excluded;
        }
        probe->ranges[i] = (struct unit_range){first, end > first ? (uint64_t)(end - first) : 0};
    }
    return 0;
}

static int lay_out_words(struct arena *arena, struct probe *probe, struct error *err)
{
    probe->heads = ARENA_NEW(arena, uint64_t, probe->count);
    probe->folded = ARENA_NEW(arena, struct text, probe->count);
    probe->initials = ARENA_NEW(arena, uint32_t, probe->count);
    if (!probe->heads || !probe->folded || !probe->initials)
        return fail_memory(err);
    probe->all_plain = true;
    for (uint32_t i = 0; i < probe->count; i++) {
        struct cell word = probe->spans[i].low->cell;
        probe->heads[i] = probe_head(word);
        probe->all_plain &= word.len && probe_is_plain(word, probe->heads[i]);
        size_t size = fold_room(cell_text(word));
        if (size > MAX_ROW_BYTES)
            continue;
        void *room = arena_alloc(arena, size);
        if (!room)
            return fail_memory(err);
        probe->folded[i] = text_unwrap(fold_text(cell_text(word), FOLD_CASE, room));
        probe->initials[i] = fold_initial(probe->folded[i]);
    }
    return 0;
}

/* `at` is the operand that is the column. */
static struct span span_of_comparison(const struct node *node, uint32_t at)
{
    const struct value *bound = &node->operands[!at]->constant;
    bool excluded = !(node->orders & ORDER_EQUAL);
    bool takes_less = node->orders & (at ? ORDER_GREATER : ORDER_LESS);
    bool takes_greater = node->orders & (at ? ORDER_LESS : ORDER_GREATER);
    return (struct span){takes_less ? NULL : bound, takes_greater ? NULL : bound, excluded,
                         excluded};
}

static int lay_out_spans(struct arena *arena, const struct node *node, uint32_t at,
                         struct probe *probe, struct error *err)
{
    probe->count = node->kind == NODE_IN ? node->count - 1 : 1;
    probe->spans = ARENA_NEW(arena, struct span, probe->count);
    if (!probe->spans)
        return fail_memory(err);
    for (uint32_t i = 0; i < probe->count; i++) {
        probe->spans[i].low = &node->operands[i + 1]->constant;
        probe->spans[i].high = &node->operands[i + 1 + (node->kind == NODE_BETWEEN)]->constant;
    }
    if (node->kind == NODE_COMPARE)
        probe->spans[0] = span_of_comparison(node, at);
    enum value_kind kind = node->operands[!at]->constant.kind;
    if (kind == VALUE_NUMBER) {
        for (uint32_t i = 0; i < node->count; i++)
            unit_span_add(&probe->units, i == at ? 0 : node->operands[i]->constant.number.unit);
        probe->kind = PROBE_NUMBERS;
        return lay_out_numbers(arena, probe, err);
    }
    probe->case_bits = kind == VALUE_CELL ? 0x2020202020 : 0;
    if (kind <= VALUE_TEXT && probe->spans[0].low && probe->spans[0].low == probe->spans[0].high) {
        probe->kind = PROBE_WORDS;
        return lay_out_words(arena, probe, err);
    }
    probe->has_clocks = kind == VALUE_TIME && node->operands[!at]->constant.moment.is_clock;
    for (uint32_t i = 0; probe->has_clocks && i < node->count; i++)
        probe->clock_forms |= i == at ? 0 : node->operands[i]->constant.moment.form;
    probe->kind = kind == VALUE_TIME ? PROBE_TIMES : PROBE_TEXTS;
    return 0;
}

static bool are_alike(const struct value *a, const struct value *b)
{
    return a->kind == b->kind &&
           (a->kind != VALUE_TIME || a->moment.is_clock == b->moment.is_clock);
}

/* Of the constants that a comparison has left as cells, only `true` and `false` have a probe. */
static bool is_settled(const struct node *node, const struct value *constant)
{
    return node->kind == NODE_CALL || node->kind == NODE_MATCH || constant->kind != VALUE_CELL ||
           cell_truth(constant->cell) >= 0;
}

/* Whether operand `at` is a column, and all others are written constants of one kind. */
static bool column_and_constants(const struct node *node, uint32_t at)
{
    if (node->count <= at || node->operands[at]->kind != NODE_COLUMN)
        return false;
    for (uint32_t i = 0; i < node->count; i++) {
        const struct node *other = node->operands[i];
        if (i != at && (other->kind != NODE_CONSTANT || other->constant.kind == VALUE_NULL ||
                        !are_alike(&other->constant, &node->operands[!at]->constant) ||
                        !is_settled(node, &other->constant)))
            return false;
    }
    return true;
}

static bool has_probe(const struct node *node)
{
    if (node->kind == NODE_CALL)
        return node->function->place && node->operands[1]->constant.cell.len;
    return node->kind == NODE_MATCH ? node->patterns.written != NULL : node->kind >= NODE_COMPARE;
}

int probe_prepare(struct arena *arena, struct node *node, struct error *err)
{
    uint32_t at = node->kind == NODE_COMPARE && node->operands[0]->kind == NODE_CONSTANT;
    if (!column_and_constants(node, at) || !has_probe(node))
        return 0;
    struct probe *probe = ARENA_NEW(arena, struct probe, 1);
    if (!probe)
        return fail_memory(err);
    node->probe = probe;
    probe->slot = node->operands[at]->column.slot;
    switch (node->kind) {
    case NODE_IS_NULL:
        probe->kind = PROBE_NULL;
        return 0;
    case NODE_MATCH:
        probe->kind = PROBE_PATTERN;
        probe->patterns = &node->patterns;
        return 0;
    case NODE_CALL:
        probe->kind = PROBE_PART;
        probe->part = cell_text(node->operands[1]->constant.cell);
        probe->place = node->function->place;
        return 0;
    default:
        return lay_out_spans(arena, node, at, probe, err);
    }
}
