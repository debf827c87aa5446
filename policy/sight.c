#include "policy/sight.h"

#include "base/util.h"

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

static const struct zone *zone_at(const struct zone_source *source, uint32_t field)
{
    struct sight *sight = CONTAINER_OF(source, struct sight, zones);
    const struct gate *gate = sight->gate;
    const struct exposure *exposure = &gate->exposures[field];
    if (exposure->is_closed)
        return &ZONE_OF_NULLS;
    if (exposure->mask || exposure->is_optional)
        return NULL;
    if (!sight->has_stats || !sight->all_rows_show || field >= ZONED_FIELDS)
        return NULL;
    const struct field_marks *marks = &gate->raw.marks.fields[field];
    for (size_t i = 0; i < marks->mark_count; i++)
        if (!sight_is_clear(sight, marks->marks[i]))
            return NULL;
    return stats_zone(&sight->stats, field, &sight->copies[field]) ? &sight->copies[field] : NULL;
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
    sight->zones.zone_at = zone_at;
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
