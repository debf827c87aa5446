#include "policy/sight.h"

#include "base/util.h"
#include "index/sieve.h"

static bool use_shows(const struct gate *gate, const struct label_use *use)
{
    return use->label < gate->table->facts.label_count && gate->label_shows[use->label];
}

bool sight_is_clear(const struct sight *sight, uint32_t mark)
{
    const struct gate *gate = sight->gate;
    if (gate->rule_is_clear[mark])
        return true;
    if (gate->raw.marks.list[mark].on_row)
        return sight->all_rows_show;
    if (!sight->has_stats || !sight->stats.labels_known)
        return false;
    for (uint32_t i = 0; i < sight->stats.use_count; i++)
        if (sight->uses[i].mark == mark && !use_shows(gate, &sight->uses[i]))
            return false;
    return true;
}

static bool shows_whole(const struct sight *sight, uint32_t field)
{
    const struct exposure *exposure = &sight->gate->exposures[field];
    const struct field_marks *marks = &sight->gate->raw.marks.fields[field];
    bool is_whole = !exposure->is_closed && !exposure->mask && !exposure->is_optional;
    for (size_t i = 0; is_whole && i < marks->mark_count; i++)
        is_whole = sight_is_clear(sight, marks->marks[i]);
    return is_whole;
}

static const struct zone *zone_at(const struct zone_source *source, uint32_t field)
{
    struct sight *sight = CONTAINER_OF(source, struct sight, zones);
    const struct gate *gate = sight->gate;
    if (gate->exposures[field].is_closed)
        return &ZONE_OF_NULLS;
    if (!sight->has_stats || !sight->all_rows_show || field >= ZONED_FIELDS ||
        !shows_whole(sight, field))
        return NULL;
    return stats_zone(&sight->stats, field, &sight->copies[field]) ? &sight->copies[field] : NULL;
}

static bool may_hold(const struct zone_source *source, uint32_t field, struct text text)
{
    const struct sight *sight = CONTAINER_OF(source, struct sight, zones);
    struct text record;
    return !sieves_load(sight->gate->table, sight->number, &record) ||
           sieves_may_hold(record, field, text);
}

bool sight_judge_rows(const struct sight *sight, uint32_t mark, uint64_t *bits)
{
    bool shows[MOST_USES];
    for (uint32_t i = 0; sight->has_stats && i < sight->stats.use_count; i++)
        shows[i] = use_shows(sight->gate, &sight->uses[i]);
    return sight->has_stats &&
           stats_judge_rows(&sight->stats, mark, shows, sight->block->size, bits);
}

bool sight_has_full_column(const struct sight *sight)
{
    const struct schema *columns = &sight->gate->schema;
    for (uint32_t c = 0; sight->has_stats && c < columns->count; c++) {
        struct zone zone;
        uint32_t field = columns->fields[c].slot;
        if (shows_whole(sight, field) && stats_zone(&sight->stats, field, &zone) && !zone.has_nulls)
            return true;
    }
    return false;
}

static bool may_hide_rows(const struct gate *gate)
{
    for (uint32_t mark = 0; mark < gate->raw.marks.count; mark++)
        if (gate->raw.marks.list[mark].on_row && !gate->rule_is_clear[mark])
            return true;
    return false;
}

void gate_sight(const struct gate *gate, uint64_t block, struct sight *sight)
{
    sight->zones = (struct zone_source){zone_at, may_hold};
    sight->number = block;
    sight->gate = gate;
    sight->block = &gate->table->blocks[block];
    sight->has_stats = stats_load(gate->table, block, sight->uses, &sight->stats);
    sight->rows_shown = sight->block->rows;
    if (gate->is_blank) {
        sight->rows_shown = 0;
    } else if (may_hide_rows(gate)) {
        bool known = sight->has_stats && sight->stats.labels_known;
        sight->rows_shown = known ? 0 : UINT32_MAX;
        for (uint32_t i = 0; known && i < sight->stats.use_count; i++)
            if (sight->uses[i].mark == WHOLE_ROW && use_shows(gate, &sight->uses[i]))
                sight->rows_shown += sight->uses[i].rows;
    }
    if (gate->clearance.terms && sight->rows_shown)
        sight->rows_shown = UINT32_MAX;
    sight->all_rows_show = sight->rows_shown == sight->block->rows;
    sight->is_blank = sight->rows_shown == 0;
}

bool sight_rows(const struct sight *sight, uint32_t *rows)
{
    *rows = sight->rows_shown;
    return sight->is_blank || (sight->rows_shown != UINT32_MAX && !sight->gate->rows_may_empty);
}
