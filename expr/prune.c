/* What a condition may be in a block, from its zones alone. Null is always taken as possible,
 * since no `and`, `or` or `not` makes it true. */
#include "base/util.h"
#include "expr/probe.h"

static unsigned possible(bool may_be_true, bool may_be_false)
{
    return MAY_BE_NULL | (may_be_true ? MAY_BE_TRUE : 0) | (may_be_false ? MAY_BE_FALSE : 0);
}

/* Compares at most `width` bytes of a text with a bound. */
static int against_prefix(struct text text, const union zone_bound *bound, size_t width)
{
    union zone_bound own = {.prefix = {0}};
    memcpy(own.prefix, text.data, MIN(text.len, sizeof own.prefix));
    return memcmp(own.prefix, bound->prefix, MIN(width, sizeof own.prefix));
}

/* Zero where the bound is too coarse to tell. */
static int against(const struct value *value, const union zone_bound *bound)
{
    if (value->kind == VALUE_NUMBER) {
        double estimate = number_estimate(&value->number);
        return (estimate > bound->number) - (estimate < bound->number);
    }
    if (value->kind == VALUE_TIME)
        return (value->moment.seconds > bound->seconds) - (value->moment.seconds < bound->seconds);
    return against_prefix(cell_text(value->cell), bound, SIZE_MAX);
}

static bool meets(const struct span *span, const struct zone *zone)
{
    return (!span->low || against(span->low, &zone->high) <= 0) &&
           (!span->high || against(span->high, &zone->low) >= 0);
}

static bool covers(const struct span *span, const struct zone *zone)
{
    return (!span->low || against(span->low, &zone->low) < 0) &&
           (!span->high || against(span->high, &zone->high) > 0);
}

static unsigned judge_spans(const struct probe *probe, const struct zone *zone)
{
    bool met = false;
    bool covered = false;
    for (uint32_t i = 0; i < probe->count; i++) {
        met |= meets(&probe->spans[i], zone);
        covered |= covers(&probe->spans[i], zone);
    }
    return possible(met, !covered);
}

/* Whether a zone of numbers or times may have a cell with this text, however it spells things. */
static bool may_have_text(const struct zone *zone, struct cell cell)
{
    static const uint32_t spellings[] = {CELL_DAY_FIRST, CELL_MONTH_FIRST | CELL_DECIMAL_COMMA};
    if (zone->has_short_years)
        return true;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        cell.flags = spellings[i];
        struct value value = {.kind = zone->kind == ZONE_NUMBERS ? VALUE_NUMBER : VALUE_TIME};
        enum readout readout = value.kind == VALUE_NUMBER ? number_read(cell, &value.number)
                                                          : moment_read(cell, &value.moment);
        if (readout == READOUT_MISSING)
            return zone->has_missing_words;
        if (readout == READOUT_OK && meets(&(struct span){.low = &value, .high = &value}, zone))
            return true;
    }
    return false;
}

/* Every way to write `true` lies between `TRUE` and `true`. */
static unsigned judge_truths(const struct probe *probe, const struct zone *zone)
{
    bool found = false;
    for (uint32_t i = 0; zone->kind == ZONE_TEXT && i < probe->count; i++) {
        bool holds = cell_truth(probe->spans[i].low->cell);
        found |= against_prefix(text_of(holds ? "TRUE" : "FALSE"), &zone->high, SIZE_MAX) <= 0 &&
                 against_prefix(text_of(holds ? "true" : "false"), &zone->low, SIZE_MAX) >= 0;
    }
    return possible(found, true);
}

static unsigned judge_words(const struct probe *probe, const struct zone *zone)
{
    if (probe->case_bits)
        return judge_truths(probe, zone);
    if (zone->kind == ZONE_TEXT)
        return judge_spans(probe, zone);
    bool found = false;
    for (uint32_t i = 0; i < probe->count; i++)
        found |= may_have_text(zone, probe->spans[i].low->cell);
    return possible(found, true);
}

static unsigned judge_part(const struct probe *probe, const struct zone *zone)
{
    if (probe->place != PLACE_START || zone->kind != ZONE_TEXT)
        return MAY_BE_ANY;
    return possible(against_prefix(probe->part, &zone->low, probe->part.len) >= 0 &&
                        against_prefix(probe->part, &zone->high, probe->part.len) <= 0,
                    true);
}

static unsigned judge_probe(const struct probe *probe, const struct zone *zone)
{
    if (!zone || zone->kind == ZONE_UNKNOWN)
        return MAY_BE_ANY;
    if (zone->kind == ZONE_NULLS)
        return possible(probe->kind == PROBE_NULL, false);
    switch (probe->kind) {
    case PROBE_NUMBERS:
        return zone->kind == ZONE_NUMBERS && probe_takes_unit(probe, zone->units.low) &&
                       probe_takes_unit(probe, zone->units.high)
                   ? judge_spans(probe, zone)
                   : MAY_BE_ANY;
    case PROBE_TIMES:
        return zone->kind == ZONE_TIMES && !probe->has_clocks ? judge_spans(probe, zone)
                                                              : MAY_BE_ANY;
    case PROBE_TEXTS:
        return zone->kind == ZONE_TEXT ? judge_spans(probe, zone) : MAY_BE_ANY;
    case PROBE_WORDS:
        return judge_words(probe, zone);
    case PROBE_NULL:
        return possible(zone->has_nulls, true);
    case PROBE_PART:
        return judge_part(probe, zone);
    default:
        return MAY_BE_ANY;
    }
}

static unsigned judge_in(const struct probe *probe, const struct zone_source *zones)
{
    const struct zone *zone = zones->zone_at(zones, probe->slot);
    unsigned truths = judge_probe(probe, zone);
    if (!zone || zone->kind != ZONE_TEXT || probe->kind != PROBE_WORDS || !(truths & MAY_BE_TRUE) ||
        probe->case_bits || !zones->may_hold)
        return truths;
    for (uint32_t i = 0; i < probe->count; i++)
        if (zones->may_hold(zones, probe->slot, cell_text(probe->spans[i].low->cell)))
            return truths;
    return possible(false, true);
}

static unsigned judge(const struct node *node, const struct zone_source *zones)
{
    if (node->probe)
        return judge_in(node->probe, zones);
    if (node->kind == NODE_NOT)
        return truth_not(judge(node->operands[0], zones));
    if (node->kind != NODE_AND && node->kind != NODE_OR)
        return MAY_BE_ANY;
    unsigned truths = judge(node->operands[0], zones);
    for (uint32_t i = 1; i < node->count; i++) {
        unsigned next = judge(node->operands[i], zones);
        truths = node->kind == NODE_AND ? truth_and(truths, next) : truth_or(truths, next);
    }
    return truths;
}

bool expr_may_pass(const struct expr *expr, const struct zone_source *zones)
{
    return judge(expr->root, zones) & MAY_BE_TRUE;
}
