#include "index/stats.h"

#include "base/util.h"

struct record_head {
    uint16_t labels_known, use_count, zone_count, unused;
};

static void count_uses(struct stats *stats, const struct batch *batch, uint32_t mark,
                       const label_id *labels)
{
    struct label_use *recent[64] = {0};
    uint32_t first = stats->use_count;
    for (uint32_t i = 0; i < batch->count && stats->labels_known; i++) {
        label_id label = labels[batch->rows[i]];
        struct label_use *use = recent[label % COUNT_OF(recent)];
        if (!use || use->label != label) {
            for (use = stats->uses + first; use < stats->uses + stats->use_count; use++)
                if (use->label == label)
                    break;
            if (use == stats->uses + MOST_USES || label == LABEL_OVERFLOW) {
                stats->labels_known = false;
                return;
            }
            if (use == stats->uses + stats->use_count)
                stats->uses[stats->use_count++] = (struct label_use){mark, label, 0};
            recent[label % COUNT_OF(recent)] = use;
        }
        use->rows++;
    }
}

static int gather_labels(struct stats *stats, struct raw_block *block, struct label_pool *pool,
                         struct error *err)
{
    const struct marks *marks = &block->table->marks;
    struct batch *batch = &block->batch;
    struct label_memo *memo = label_memo_new(pool, batch->arena);
    label_id *on_rows = ARENA_NEW(batch->arena, label_id, 2 * (size_t)batch->size);
    stats->uses = ARENA_NEW(batch->arena, struct label_use, MOST_USES);
    if (!memo || !on_rows || !stats->uses)
        return fail_memory(err);
    label_id *on_cells = on_rows + batch->size;
    for (uint32_t m = 0; m < marks->count && stats->labels_known; m++) {
        const struct mark *mark = &marks->list[m];
        memset(on_cells, 0, batch->size * sizeof *on_cells);
        int rc = mark_add_labels(mark, batch, memo, mark->on_row ? on_rows : on_cells, err);
        if (rc)
            return rc;
        if (!mark->on_row)
            count_uses(stats, batch, m, on_cells);
    }
    count_uses(stats, batch, WHOLE_ROW, on_rows);
    return 0;
}

static int gather_zones(struct stats *stats, const struct raw_block *block, clues *found,
                        struct error *err)
{
    const struct batch *batch = &block->batch;
    uint32_t fields = block->table->layout->form.dialect.fields;
    struct zone *zones = ARENA_NEW(batch->arena, struct zone, stats->zone_count);
    struct cell *cells = arena_alloc(batch->arena, batch->size * sizeof *cells);
    if (!zones || !cells)
        return fail_memory(err);
    for (uint32_t field = 0; field < fields; field++) {
        if (block->table->marks.fields[field].is_label)
            continue;
        raw_cells(block, field, batch->rows, batch->count, cells);
        for (uint32_t i = 0; batch->count < batch->size && i < batch->count; i++)
            cells[i] = cells[batch->rows[i]];
        found[field] = clues_of(cells, batch->count, found[field]);
        if (field < stats->zone_count)
            zone_of(cells, batch->count, &zones[field]);
    }
    stats->zones = (const char *)zones;
    return 0;
}

int stats_gather(struct stats *stats, struct raw_block *block, struct label_pool *pool,
                 clues *found, struct error *err)
{
    uint32_t fields = block->table->layout->form.dialect.fields;
    *stats = (struct stats){.labels_known = true, .zone_count = MIN(fields, ZONED_FIELDS)};
    int rc = pool ? gather_labels(stats, block, pool, err) : 0;
    return rc ? rc : gather_zones(stats, block, found, err);
}

int stats_find_clues(const struct raw_block *block, clues *found, struct error *err)
{
    return gather_zones(&(struct stats){0}, block, found, err);
}

void stats_encode(const struct stats *stats, struct buf *record)
{
    struct record_head head = {stats->labels_known, stats->labels_known ? stats->use_count : 0,
                               stats->zone_count, 0};
    buf_add(record, &head, sizeof head);
    buf_add(record, stats->uses, head.use_count * sizeof *stats->uses);
    buf_add(record, stats->zones, head.zone_count * sizeof(struct zone));
}

bool stats_load(const struct table *table, uint64_t block, struct label_use *uses,
                struct stats *stats)
{
    struct text record;
    struct record_head head;
    if (!table->volume || !volume_get(table->volume, KEY_FIRST_STATS + block, &record) ||
        record.len < sizeof head)
        return false;
    memcpy(&head, record.data, sizeof head);
    size_t uses_size = head.use_count * sizeof *uses;
    if (head.use_count > MOST_USES ||
        record.len != sizeof head + uses_size + head.zone_count * sizeof(struct zone))
        return false;
    memcpy(uses, record.data + sizeof head, uses_size);
    *stats = (struct stats){head.labels_known, head.use_count, head.zone_count, uses,
                            record.data + sizeof head + uses_size};
    return true;
}

bool stats_zone(const struct stats *stats, uint32_t field, struct zone *zone)
{
    if (field >= stats->zone_count)
        return false;
    memcpy(zone, stats->zones + field * sizeof *zone, sizeof *zone);
    return zone->kind != ZONE_UNKNOWN;
}
