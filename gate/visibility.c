#include "gate/gate.h"

#include "base/util.h"
#include "index/bloom.h"

static bool use_shows(const struct secure_scan *scan, const struct label_use *use)
{
    return use->label < scan->table->facts.label_count && scan->label_shows[use->label];
}

bool visibility_shows_use(const struct visibility *visibility, uint32_t use)
{
    return use_shows(visibility->scan, &visibility->uses[use]);
}

bool visibility_is_clear(const struct visibility *visibility, uint32_t source)
{
    const struct secure_scan *scan = visibility->scan;
    if (scan->rule_is_clear[source])
        return true;
    if (scan->sources->list[source].on_row)
        return visibility->all_rows_show;
    if (!visibility->has_stats || !visibility->stats.labels_known)
        return false;
    for (uint32_t i = 0; i < visibility->stats.use_count; i++)
        if (visibility->uses[i].source == source && !use_shows(scan, &visibility->uses[i]))
            return false;
    return true;
}

bool visibility_shows_whole(const struct visibility *visibility, uint32_t field)
{
    const struct exposure *exposure = &visibility->scan->exposures[field];
    const struct field_labels *sources = &visibility->scan->sources->fields[field];
    bool is_whole = !exposure->is_closed && !exposure->mask && !exposure->is_optional;
    for (size_t i = 0; is_whole && i < sources->source_count; i++)
        is_whole = visibility_is_clear(visibility, sources->sources[i]);
    return is_whole;
}

/* Hidden rows have a say in whether a label source is clear, so beside them only the policy counts.
 */
static bool may_use_zone(const struct visibility *visibility, uint32_t field)
{
    const struct field_labels *sources = &visibility->scan->sources->fields[field];
    for (size_t i = 0; !visibility->all_rows_show && i < sources->source_count; i++)
        if (!visibility->scan->rule_is_clear[sources->sources[i]])
            return false;
    return visibility->has_zones && field < ZONED_FIELDS &&
           visibility_shows_whole(visibility, field);
}

/* The classes of a field's cells that the reader sees, as a bit for each. False if it has none, or
 * if anything but one label source has a say in its cells. */
static bool find_cell_classes(const struct visibility *visibility, uint32_t field,
                              struct text *record, uint32_t *shown)
{
    const struct secure_scan *scan = visibility->scan;
    const struct field_labels *sources = &scan->sources->fields[field];
    struct cell_classes classes;
    if (sources->source_count != 1 || scan->terms || scan->exposures[field].is_optional ||
        scan->exposures[field].mask || field >= ZONED_FIELDS || !visibility->has_stats ||
        !stats_cell_classes(&visibility->stats, sources->sources[0], &classes) ||
        !blooms_load(scan->table, visibility->number, record) ||
        !blooms_zone(*record, FIRST_CELL_CLASS, field, &(struct zone){0}))
        return false;
    *shown = 0;
    for (uint32_t i = 0; i < classes.count; i++)
        if (use_shows(scan, &visibility->uses[cell_class_use(&classes, i)]) &&
            use_shows(scan, &visibility->uses[cell_class_row_use(&classes, i)]))
            *shown |= UINT32_C(1) << i;
    return true;
}

static uint32_t first_class(uint32_t shown)
{
    return FIRST_CELL_CLASS + (uint32_t)__builtin_ctz(shown);
}

/* A hidden cell is null. */
static bool zone_of_shown_cells(const struct visibility *visibility, uint32_t field,
                                struct zone *zone)
{
    struct text record;
    uint32_t shown;
    if (!find_cell_classes(visibility, field, &record, &shown))
        return false;
    *zone = ZONE_OF_NULLS;
    for (struct zone own; shown; shown &= shown - 1) {
        if (!blooms_zone(record, first_class(shown), field, &own))
            return false;
        zone_merge(zone, &own);
    }
    return true;
}

static const struct zone *zone_at(const struct zone_source *source, uint32_t field)
{
    struct visibility *visibility = CONTAINER_OF(source, struct visibility, zones);
    if (visibility->scan->exposures[field].is_closed)
        return &ZONE_OF_NULLS;
    if (field < ZONED_FIELDS && zone_of_shown_cells(visibility, field, &visibility->copies[field]))
        return &visibility->copies[field];
    if (!may_use_zone(visibility, field))
        return NULL;
    struct stats stats = visibility->goes_by_class
                             ? stats_of_class(visibility->stats, visibility->class)
                             : visibility->stats;
    return stats_zone(&stats, field, &visibility->copies[field]) ? &visibility->copies[field]
                                                                 : NULL;
}

/* One who sees all rows has the block's own statistics, which serve small classes too. */
static bool goes_by_class(const struct visibility *visibility)
{
    const struct stats *stats = &visibility->stats;
    if (!visibility->has_stats || !stats->class_count || visibility->rows_shown == UINT32_MAX)
        return false;
    for (uint32_t i = 0; visibility->all_rows_show && i < stats->use_count; i++)
        if (stats->uses[i].source == WHOLE_ROW && !use_has_statistics(stats, &stats->uses[i]))
            return false;
    return true;
}

bool visibility_next_class(struct visibility *visibility)
{
    if (!visibility->next_use && !(visibility->goes_by_class = goes_by_class(visibility))) {
        visibility->next_use = UINT32_MAX;
        visibility->class = ALL_CLASSES;
        visibility->has_zones = visibility->has_stats && visibility->all_rows_show;
        return !visibility->is_blank;
    }
    while (visibility->goes_by_class && visibility->next_use < visibility->stats.use_count) {
        const struct label_use *use = &visibility->uses[visibility->next_use++];
        visibility->class = visibility->next_class;
        visibility->next_class += visibility->has_zones =
            use_has_statistics(&visibility->stats, use);
        if (use->source == WHOLE_ROW && !visibility->is_blank &&
            (visibility->all_rows_show || use_shows(visibility->scan, use)))
            return true;
    }
    return false;
}

static bool may_hold(const struct zone_source *source, uint32_t field, struct text text)
{
    const struct visibility *visibility = CONTAINER_OF(source, struct visibility, zones);
    struct text record;
    uint32_t shown;
    if (find_cell_classes(visibility, field, &record, &shown)) {
        struct zone own;
        for (; shown; shown &= shown - 1)
            if (!blooms_zone(record, first_class(shown), field, &own) ||
                (own.kind != ZONE_NULLS &&
                 blooms_may_hold(record, first_class(shown), field, text)))
                return true;
        return false;
    }
    return !blooms_load(visibility->scan->table, visibility->number, &record) ||
           blooms_may_hold(record, visibility->class, field, text);
}

bool visibility_judge_rows(const struct visibility *visibility, uint32_t source, uint64_t *bits)
{
    bool shows[MOST_USES];
    for (uint32_t i = 0; visibility->has_stats && i < visibility->stats.use_count; i++)
        shows[i] = use_shows(visibility->scan, &visibility->uses[i]);
    return visibility->has_stats &&
           stats_judge_rows(&visibility->stats, source, shows, visibility->block->size, bits);
}

bool visibility_has_full_column(const struct visibility *visibility)
{
    const struct schema *columns = &visibility->scan->facts.schema;
    for (uint32_t c = 0; visibility->has_stats && c < columns->count; c++) {
        struct zone zone;
        uint32_t field = columns->fields[c].slot;
        if (visibility_shows_whole(visibility, field) &&
            stats_zone(&visibility->stats, field, &zone) && !zone.has_nulls)
            return true;
    }
    return false;
}

static bool may_hide_rows(const struct secure_scan *scan)
{
    for (uint32_t source = 0; source < scan->sources->count; source++)
        if (scan->sources->list[source].on_row && !scan->rule_is_clear[source])
            return true;
    return false;
}

/* How many rows show, or UINT32_MAX, in a block whose labels are too many to list. */
static uint32_t count_by_tokens(const struct visibility *visibility)
{
    const struct secure_scan *scan = visibility->scan;
    enum admission least = ADMITS_ALL;
    struct text record;
    if (!blooms_load(scan->table, visibility->number, &record))
        return UINT32_MAX;
    for (uint32_t source = 0; source < scan->sources->count; source++) {
        if (!scan->sources->list[source].on_row || scan->rule_is_clear[source])
            continue;
        enum admission admission = blooms_admit(record, source, scan->context.auths);
        least = MIN(least, admission);
    }
    return least == ADMITS_ALL ? visibility->block->rows : least == ADMITS_NONE ? 0 : UINT32_MAX;
}

static uint32_t count_shown(const struct visibility *visibility)
{
    if (!visibility->has_stats || !visibility->stats.labels_known)
        return count_by_tokens(visibility);
    uint32_t rows = 0;
    for (const struct label_use *use = visibility->uses;
         use < visibility->uses + visibility->stats.use_count; use++)
        rows += use->source == WHOLE_ROW && use_shows(visibility->scan, use) ? use->rows : 0;
    return rows;
}

void gate_visibility(const struct secure_scan *scan, uint64_t block, struct visibility *visibility)
{
    visibility->zones = (struct zone_source){zone_at, may_hold};
    visibility->next_use = visibility->next_class = 0;
    visibility->number = block;
    visibility->scan = scan;
    visibility->block = &scan->table->blocks[block];
    visibility->has_stats = stats_load(scan->table, block, visibility->uses, &visibility->stats);
    visibility->rows_shown = scan->is_blank        ? 0
                             : may_hide_rows(scan) ? count_shown(visibility)
                                                   : visibility->block->rows;
    if (scan->terms && visibility->rows_shown)
        visibility->rows_shown = UINT32_MAX;
    visibility->all_rows_show = visibility->rows_shown == visibility->block->rows;
    visibility->is_blank = visibility->rows_shown == 0;
}

bool visibility_rows(const struct visibility *visibility, uint32_t *rows)
{
    *rows = visibility->rows_shown;
    return visibility->is_blank ||
           (visibility->rows_shown != UINT32_MAX && !visibility->scan->rows_may_empty);
}
