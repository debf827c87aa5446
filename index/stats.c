#include "index/stats.h"

#include "base/util.h"
#include "base/word.h"
#include "index/volume.h"

/* The index stays under 3% of the data. */
enum { SHARE_PER_THOUSAND = 28, BLOCK_OVERHEAD = 256, CHOICE_BITS = 4 };

struct record_head {
    uint16_t labels_known, use_count, zone_count, class_count;
    uint32_t fewest_class_rows;
};

static size_t words_for(uint32_t rows)
{
    return ((size_t)rows + 63) / 64;
}

static unsigned planes_for(uint32_t uses)
{
    return uses > 1 ? 32 - (unsigned)__builtin_clz(uses - 1) : 0;
}

static size_t room_after_zones(const struct raw_block *block)
{
    size_t room = (size_t)block->grid.len * SHARE_PER_THOUSAND / 1000;
    size_t zones = MIN(block->table->fields, ZONED_FIELDS) * sizeof(struct zone);
    return room - MIN(room, zones + BLOCK_OVERHEAD);
}

static size_t room_for_choices(const struct raw_block *block)
{
    size_t wanted =
        block->table->sources.count * CHOICE_BITS * words_for(block->batch.size) * sizeof(uint64_t);
    return MIN(wanted, room_after_zones(block));
}

size_t stats_room_left(const struct raw_block *block)
{
    return room_after_zones(block) - room_for_choices(block);
}

struct choices {
    uint64_t *planes;  /* NULL once they do not fit */
    size_t used, room; /* words */
    uint8_t *numbers;  /* by row */
};

static void add_planes(struct choices *choices, uint32_t uses, uint32_t rows)
{
    size_t words = words_for(rows);
    if (choices->used + planes_for(uses) * words > choices->room)
        choices->planes = NULL;
    for (unsigned plane = 0; choices->planes && plane < planes_for(uses);
         plane++, choices->used += words) {
        for (size_t row = 0; row < rows; row += 8) {
            uint64_t ones =
                word_at((const char *)choices->numbers + row) >> plane & 0x0101010101010101U;
            choices->planes[choices->used + row / 64] |=
                ones * 0x0102040810204080U >> 56 << row % 64;
        }
    }
}

static void count_uses(struct stats *stats, const struct batch *batch, uint32_t source,
                       const label_id *labels, struct choices *choices)
{
    struct label_use *recent[64] = {0}, *first = stats->uses + stats->use_count;
    for (uint32_t i = 0; i < batch->count && stats->labels_known; i++) {
        label_id label = labels[batch->rows[i]];
        struct label_use *use = recent[label % COUNT_OF(recent)];
        if (!use || use->label != label) {
            for (use = first; use < stats->uses + stats->use_count; use++)
                if (use->label == label)
                    break;
            if (use == stats->uses + MOST_USES || label == LABEL_OVERFLOW) {
                stats->labels_known = false;
                return;
            }
            if (use == stats->uses + stats->use_count)
                stats->uses[stats->use_count++] = (struct label_use){source, label, 0};
            recent[label % COUNT_OF(recent)] = use;
        }
        use->rows++;
        choices->numbers[batch->rows[i]] = (uint8_t)(use - first);
    }
    add_planes(choices, (uint32_t)(stats->uses + stats->use_count - first), batch->size);
}

/* `numbers` says which of the uses from `first` on each row has. */
static int list_classes(struct stats *stats, const struct batch *batch, uint32_t first,
                        const uint8_t *numbers, struct error *err)
{
    uint32_t uses = stats->use_count - first, *next[MOST_USES];
    if (!stats->labels_known || uses < 2)
        return 0;
    uint32_t *rows = arena_alloc(batch->arena, batch->count * sizeof *rows);
    if (!rows || !(stats->class_rows = ARENA_NEW(batch->arena, uint32_t *, uses)))
        return fail_memory(err);
    stats->classes = (struct row_sets){numbers, uses};
    for (uint32_t use = 0; use < uses; rows += stats->uses[first + use++].rows) {
        next[use] = rows;
        if (use_has_statistics(stats, &stats->uses[first + use]))
            stats->class_rows[stats->class_count++] = rows;
    }
    for (uint32_t i = 0; i < batch->count; i++)
        *next[numbers[batch->rows[i]]]++ = batch->rows[i];
    return 0;
}

/* The first rows may show that there are too many to list, which spares interning them all. */
static int sample_labels(struct stats *stats, const struct label_source *source,
                         struct batch *batch, struct error *err)
{
    enum { SAMPLE = 4 * MOST_USES, BITS = 4096 };
    uint64_t seen[BITS / 64] = {0};
    const struct cell *labels;
    int rc = label_source_make_columns(source, batch, err);
    struct batch sample = *batch;
    sample.count = MIN(sample.count, SAMPLE);
    if (rc || (rc = label_source_texts(source, &sample, &labels, err)))
        return rc;
    uint32_t distinct = 0;
    for (uint32_t i = 0; i < sample.count; i++) {
        const uint64_t bit = token_hash(cell_text(labels[sample.rows[i]])) % BITS;
        distinct += !(seen[bit / 64] >> bit % 64 & 1);
        seen[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    stats->labels_known &= distinct <= MOST_USES;
    return 0;
}

static int gather_labels(struct stats *stats, struct raw_block *block, struct label_pool *pool,
                         struct error *err)
{
    const struct label_sources *sources = &block->table->sources;
    struct batch *batch = &block->batch;
    struct label_memo *memo = label_memo_new(pool, batch->arena);
    label_id *on_rows = ARENA_NEW(batch->arena, label_id, 2 * (size_t)batch->size);
    stats->uses = ARENA_NEW(batch->arena, struct label_use, MOST_USES);
    struct choices choices = {.room = room_for_choices(block) / sizeof(uint64_t)};
    choices.planes = ARENA_NEW(batch->arena, uint64_t, choices.room);
    choices.numbers = ARENA_NEW(batch->arena, uint8_t, 64 * words_for(batch->size));
    if (!memo || !on_rows || !stats->uses || !choices.planes || !choices.numbers)
        return fail_memory(err);
    label_id *on_cells = on_rows + batch->size;
    for (const struct label_source *source = sources->list; source < sources->list + sources->count;
         source++)
        if ((!source->label || source->template) && sample_labels(stats, source, batch, err))
            return error_code(err->code);
    for (uint32_t m = 0; m < sources->count && stats->labels_known; m++) {
        const struct label_source *source = &sources->list[m];
        memset(on_cells, 0, batch->size * sizeof *on_cells);
        int rc =
            label_source_add_labels(source, batch, memo, source->on_row ? on_rows : on_cells, err);
        if (rc)
            return rc;
        if (!source->on_row)
            count_uses(stats, batch, m, on_cells, &choices);
    }
    uint32_t first = stats->use_count;
    count_uses(stats, batch, WHOLE_ROW, on_rows, &choices);
    if (choices.planes)
        stats->choices =
            (struct text){(const char *)choices.planes, choices.used * sizeof(uint64_t)};
    return list_classes(stats, batch, first, choices.numbers, err);
}

static void take_cells(const struct raw_block *block, uint32_t field, const uint32_t *rows,
                       uint32_t count, struct cell *by_row, struct cell *cells)
{
    raw_cells(block, field, rows, count, by_row);
    for (uint32_t i = 0; i < count; i++)
        cells[i] = by_row[rows[i]];
}

struct survey_room {
    const struct stats *stats;
    struct cell *by_row, *cells;
    uint32_t *rows;
};

/* The zone of each class, from the cells in `by_row`: of those listed in `rows`, where they are
 * enough for a zone of that kind, and else of all its rows. `zone` is the whole block's. */
static void survey_classes(const struct raw_block *block, uint32_t field,
                           const struct survey_room *room, uint32_t listed, uint8_t kind,
                           struct zone *zone)
{
    const struct stats *stats = room->stats;
    const struct label_use *uses = stats->uses + stats->use_count - stats->classes.count;
    for (uint32_t set = 0, number = 0; number < stats->class_count; set++) {
        if (!use_has_statistics(stats, &uses[set]))
            continue;
        const uint32_t *own = stats->class_rows[number++];
        uint32_t count = 0;
        for (uint32_t i = 0; i < listed; i++) {
            room->cells[count] = room->by_row[room->rows[i]];
            count += stats->classes.of_row[room->rows[i]] == set;
        }
        zone_of(room->cells, count, zone += stats->zone_count);
        if (listed && zone->kind == kind)
            continue;
        take_cells(block, field, own, uses[set].rows, room->by_row, room->cells);
        zone_of(room->cells, uses[set].rows, zone);
    }
}

/* False if the few cells cannot stand for all, as when a word turns up among numbers. */
static bool survey_extremes(const struct raw_block *block, uint32_t field,
                            const struct survey_room *room, struct zone *zone, clues *found)
{
    static const uint8_t KIND_OF[] = {[LOOK_NUMBER] = ZONE_NUMBERS,
                                      [LOOK_DATE] = ZONE_TIMES,
                                      [LOOK_TIME] = ZONE_TIMES,
                                      [LOOK_WORD] = ZONE_TEXT};
    uint32_t count;
    enum look look =
        block->table->read->missing_count || block->batch.count < block->batch.size
            ? LOOK_NONE
            : grid_extremes(&block->grid, field, room->stats->classes, room->rows, &count);
    if (look == LOOK_NONE || (look == LOOK_WORD && !clues_know_text(*found)))
        return false;
    struct zone whole;
    take_cells(block, field, room->rows, count, room->by_row, room->cells);
    zone_of(room->cells, count, &whole);
    *found = clues_of(room->cells, count, *found);
    if (whole.kind == KIND_OF[look] && zone) {
        *zone = whole;
        survey_classes(block, field, room, count, whole.kind, zone);
    }
    return whole.kind == KIND_OF[look];
}

/* `zone` may be NULL. */
static void survey_field(const struct raw_block *block, uint32_t field,
                         const struct survey_room *room, struct zone *zone, clues *found)
{
    const struct batch *batch = &block->batch;
    if (survey_extremes(block, field, room, zone, found))
        return;
    const struct cell *cells = batch->count < batch->size ? room->cells : room->by_row;
    if (batch->count < batch->size)
        take_cells(block, field, batch->rows, batch->count, room->by_row, room->cells);
    else
        raw_cells(block, field, batch->rows, batch->count, room->by_row);
    *found = clues_of(cells, batch->count, *found);
    if (!zone)
        return;
    zone_of(cells, batch->count, zone);
    survey_classes(block, field, room, 0, ZONE_UNKNOWN, zone);
}

static int gather_zones(struct stats *stats, const struct raw_block *block, clues *found,
                        struct error *err)
{
    struct arena *arena = block->batch.arena;
    size_t most = (size_t)block->batch.size + 3 * (1 + (size_t)stats->classes.count);
    struct zone *zones =
        ARENA_NEW(arena, struct zone, (size_t)stats->zone_count * (1 + stats->class_count));
    const struct survey_room room = {stats, arena_alloc(arena, most * sizeof(struct cell)),
                                     arena_alloc(arena, most * sizeof(struct cell)),
                                     arena_alloc(arena, most * sizeof(uint32_t))};
    if (!zones || !room.by_row || !room.cells || !room.rows)
        return fail_memory(err);
    for (uint32_t field = 0; field < block->table->fields; field++)
        if (!block->table->sources.fields[field].is_label)
            survey_field(block, field, &room, field < stats->zone_count ? &zones[field] : NULL,
                         &found[field]);
    stats->zones = (const char *)zones;
    stats->class_zones = (const char *)(zones + stats->zone_count);
    return 0;
}

int stats_gather(struct stats *stats, struct raw_block *block, struct label_pool *pool,
                 clues *found, struct error *err)
{
    uint32_t fields = block->table->fields;
    *stats = (struct stats){.labels_known = true, .zone_count = MIN(fields, ZONED_FIELDS)};
    uint64_t tenfold = 10 * sizeof(struct zone) * stats->zone_count * block->batch.size;
    stats->fewest_class_rows = (uint32_t)MAX(FEWEST_CLASS_ROWS, tenfold / MAX(block->grid.len, 1));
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
                               stats->zone_count, stats->labels_known ? stats->class_count : 0,
                               stats->fewest_class_rows};
    buf_add(record, &head, sizeof head);
    buf_add(record, stats->uses, head.use_count * sizeof *stats->uses);
    buf_add(record, stats->zones, (1 + head.class_count) * sizeof(struct zone) * head.zone_count);
    if (stats->labels_known && stats->choices.len)
        buf_add(record, stats->choices.data, stats->choices.len);
}

bool stats_load(const struct table *table, uint64_t block, struct label_use *uses,
                struct stats *stats)
{
    struct text record;
    struct record_head head;
    if (!packs_get(table->volume, KEY_FIRST_STATS, block, &record) || record.len < sizeof head)
        return false;
    memcpy(&head, record.data, sizeof head);
    size_t uses_size = head.use_count * sizeof *uses;
    size_t zones_size = head.zone_count * sizeof(struct zone);
    size_t fixed = sizeof head + uses_size + (1 + head.class_count) * zones_size;
    if (head.use_count > MOST_USES || record.len < fixed)
        return false;
    memcpy(uses, record.data + sizeof head, uses_size);
    *stats = (struct stats){head.labels_known,
                            head.use_count,
                            head.zone_count,
                            uses,
                            record.data + sizeof head + uses_size,
                            {record.data + fixed, record.len - fixed},
                            head.fewest_class_rows,
                            head.class_count,
                            .class_zones = record.data + sizeof head + uses_size + zones_size};
    return true;
}

bool stats_zone(const struct stats *stats, uint32_t field, struct zone *zone)
{
    if (field >= stats->zone_count)
        return false;
    memcpy(zone, stats->zones + field * sizeof *zone, sizeof *zone);
    return zone->kind != ZONE_UNKNOWN;
}

static uint32_t uses_of_source(const struct stats *stats, uint32_t first)
{
    uint32_t end = first;
    while (end < stats->use_count && stats->uses[end].source == stats->uses[first].source)
        end++;
    return end - first;
}

bool stats_judge_rows(const struct stats *stats, uint32_t source, const bool *use_shows,
                      uint32_t size, uint64_t *bits)
{
    size_t plane_size = words_for(size) * sizeof *bits, at = 0;
    uint32_t first = 0;
    for (uint32_t uses; first < stats->use_count && stats->uses[first].source != source;
         first += uses)
        at += planes_for(uses = uses_of_source(stats, first)) * plane_size;
    uint32_t uses = uses_of_source(stats, first);
    if (!stats->labels_known || uses == 0 ||
        (uses > 1 && at + planes_for(uses) * plane_size > stats->choices.len))
        return false;
    memset(bits, 0, plane_size);
    for (uint32_t number = 0; number < uses; number++) {
        for (size_t word = 0; use_shows[first + number] && word < words_for(size); word++) {
            uint64_t has_it = UINT64_MAX;
            for (unsigned plane = 0; plane < planes_for(uses); plane++) {
                uint64_t ones;
                memcpy(&ones, stats->choices.data + at + plane * plane_size + word * sizeof ones,
                       sizeof ones);
                has_it &= number >> plane & 1 ? ones : ~ones;
            }
            bits[word] |= has_it;
        }
    }
    return true;
}

static uint32_t first_use_of(const struct stats *stats, uint32_t source)
{
    uint32_t first = 0;
    while (first < stats->use_count && stats->uses[first].source != source)
        first++;
    return first;
}

bool stats_cell_classes(const struct stats *stats, uint32_t source, struct cell_classes *classes)
{
    enum { MOST_CELL_CLASSES = 32 };
    *classes = (struct cell_classes){source, .first_use = first_use_of(stats, source),
                                     .first_row_use = first_use_of(stats, WHOLE_ROW)};
    classes->uses = uses_of_source(stats, classes->first_use);
    classes->count = classes->uses * uses_of_source(stats, classes->first_row_use);
    return stats->labels_known && classes->count && classes->count <= MOST_CELL_CLASSES;
}

bool stats_find_cell_class(const struct stats *stats, const struct cell_classes *classes,
                           uint32_t number, uint32_t size, uint64_t *bits)
{
    bool is_its_own[MOST_USES] = {0};
    uint64_t *of_rows = bits + words_for(size);
    is_its_own[cell_class_use(classes, number)] = true;
    is_its_own[cell_class_row_use(classes, number)] = true;
    if (!stats_judge_rows(stats, classes->source, is_its_own, size, bits) ||
        !stats_judge_rows(stats, WHOLE_ROW, is_its_own, size, of_rows))
        return false;
    for (size_t word = 0; word < words_for(size); word++)
        bits[word] &= of_rows[word];
    return true;
}
