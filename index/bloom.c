/* A record is, for each Bloom filter, a head and its words. A key sets four bits of one word. */
#include "index/bloom.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"
#include "index/volume.h"

enum {
    LEAST_BITS = 6, /* for each row, while there is a choice of columns */
    MOST_BITS = 12,
    MOST_BLOOMS = 8,
    MOST_LABELLED = 2,
    MOST_IN_A_CLASS = 2, /* beside those */
    MOST_WITH_CELL_CLASSES = 4,
    LONGEST_KEY = 200,
    SAMPLE = 128,
    SAMPLE_BITS = 4096,
    ZONE = 1 << 14,      /* beside a field: the words are a zone */
    TOKENS = UINT16_MAX, /* in place of a field: the words are a summary from index/tokens.h */
};

struct bloom_head {
    uint16_t field, class;
    uint32_t words;
};

struct bloom_choice {
    uint32_t fields[MOST_BLOOMS];
    uint32_t count;
};

static uint64_t bits_of(uint64_t hash)
{
    const uint64_t one = 1;
    return one << (hash & 63) | one << (hash >> 6 & 63) | one << (hash >> 12 & 63) |
           one << (hash >> 18 & 63);
}

static size_t word_of(uint64_t hash, uint32_t words)
{
    return (hash >> 32) * words >> 32;
}

enum likeness { NO_KEY, LIKE_PROSE, LIKE_A_KEY };

/* Text that hardly repeats. Where it does, every block has every value. */
static enum likeness judge_text(const struct raw_block *block, uint32_t field, struct cell *cells)
{
    uint32_t rows[SAMPLE] = {0}, count = MIN(block->batch.count, SAMPLE), repeats = 0, spaced = 0,
             too_long = 0;
    for (uint32_t i = 0; i < count; i++)
        rows[i] = block->batch.rows[(uint64_t)i * block->batch.count / count];
    raw_cells(block, field, rows, count, cells);
    uint64_t seen[SAMPLE_BITS / 64] = {0};
    for (uint32_t i = 0; i < count && repeats <= count / 8; i++) {
        struct cell cell = cells[rows[i]];
        too_long += cell.len > LONGEST_KEY;
        uint64_t bit = XXH3_64bits(cell.text, cell.len) % SAMPLE_BITS;
        repeats += cell.len && (seen[bit / 64] >> bit % 64 & 1);
        seen[bit / 64] |= UINT64_C(1) << bit % 64;
        spaced += memchr(cell.text, ' ', cell.len) != NULL;
    }
    if (repeats > count / 8 || too_long > count / 2)
        return NO_KEY;
    return spaced > count / 2 ? LIKE_PROSE : LIKE_A_KEY;
}

static enum likeness judge_field(const struct raw_block *block, const struct stats *stats,
                                 uint32_t field, struct cell *cells)
{
    struct zone zone;
    bool is_text = stats_zone(stats, field, &zone) && zone.kind == ZONE_TEXT && block->batch.count;
    return is_text ? judge_text(block, field, cells) : NO_KEY;
}

static void add_bloom(const struct raw_block *block, uint32_t class, uint32_t field, size_t bytes,
                      struct cell *cells, struct buf *record)
{
    const struct batch *batch = &block->batch;
    struct bloom_head head = {(uint16_t)field, (uint16_t) class,
                              (uint32_t)MIN(bytes / 8, (size_t)batch->count * MOST_BITS / 64 + 1)};
    size_t size = sizeof head + head.words * sizeof(uint64_t);
    char *room = head.words ? buf_reserve(record, size) : NULL;
    if (!room)
        return;
    uint64_t *words = memset(mempcpy(room, &head, sizeof head), 0, size - sizeof head);
    raw_cells(block, field, batch->rows, batch->count, cells);
    for (uint32_t i = 0; i < batch->count; i++) {
        uint64_t hash = XXH3_64bits(cells[batch->rows[i]].text, cells[batch->rows[i]].len);
        words[word_of(hash, head.words)] |= bits_of(hash);
    }
    record->len += size;
}

static void add_public_blooms(const struct raw_block *block, const struct stats *stats,
                              uint32_t class, size_t bytes, struct cell *cells, struct buf *record)
{
    size_t most = MIN(MAX(8 * bytes / ((size_t)LEAST_BITS * block->batch.count), 1), MOST_BLOOMS);
    struct bloom_choice choices[LIKE_A_KEY + 1] = {0}, *keys = &choices[LIKE_A_KEY],
                                             *prose = &choices[LIKE_PROSE];
    for (uint32_t field = 0; field < stats->zone_count && keys->count < most; field++) {
        const struct field_labels *sources = &block->table->sources.fields[field];
        struct bloom_choice *choice =
            &choices[sources->rule_count || sources->source_count || sources->is_unlisted
                         ? NO_KEY
                         : judge_field(block, stats, field, cells)];
        if (choice->count < MOST_BLOOMS)
            choice->fields[choice->count++] = field;
    }
    for (uint32_t i = 0; i < prose->count && keys->count < most; i++)
        keys->fields[keys->count++] = prose->fields[i];
    for (uint32_t i = 0; i < keys->count; i++)
        add_bloom(block, class, keys->fields[i], bytes / keys->count, cells, record);
}

/* For the selected rows. A labelled column has a fixed share, whether it uses it or not. */
static void add_blooms(const struct raw_block *block, const struct stats *stats, uint32_t class,
                       struct cell *cells, struct buf *record)
{
    struct bloom_choice labelled = {0};
    for (uint32_t field = 0; field < stats->zone_count && labelled.count < MOST_LABELLED; field++)
        if (block->table->sources.fields[field].rule_count)
            labelled.fields[labelled.count++] = field;
    size_t share = class == ALL_CLASSES
                       ? stats_room_left(block) / (labelled.count + 1)
                       : (size_t)block->batch.count * MOST_IN_A_CLASS * MOST_BITS / 8;
    for (uint32_t i = 0; i < labelled.count; i++)
        if (judge_field(block, stats, labelled.fields[i], cells) != NO_KEY)
            add_bloom(block, class, labelled.fields[i], share, cells, record);
    add_public_blooms(block, stats, class, share, cells, record);
}

static int add_tokens(struct raw_block *block, uint32_t number, struct buf *record,
                      struct error *err)
{
    const struct label_source *source = &block->table->sources.list[number];
    if ((source->label && !source->template) || !source->on_row || number >= ALL_CLASSES)
        return 0;
    struct text summary;
    const struct cell *labels;
    int rc = label_source_texts(source, &block->batch, &labels, err);
    if (!rc && !(rc = tokens_summarise(&block->batch, labels, &summary, err)) && summary.len) {
        buf_add(record, &(struct bloom_head){TOKENS, (uint16_t)number, (uint32_t)(summary.len / 8)},
                sizeof(struct bloom_head));
        buf_add(record, summary.data, summary.len);
    }
    return rc;
}

/* For the selected rows, which are one class of the field's cells. */
static void add_cell_class(const struct raw_block *block, uint32_t class, uint32_t field,
                           struct cell *cells, struct cell *in_order, struct buf *record)
{
    const struct batch *batch = &block->batch;
    struct zone zone;
    raw_cells(block, field, batch->rows, batch->count, cells);
    for (uint32_t i = 0; i < batch->count; i++)
        in_order[i] = cells[batch->rows[i]];
    zone_of(in_order, batch->count, &zone);
    buf_add(record,
            &(struct bloom_head){(uint16_t)(ZONE | field), (uint16_t) class, sizeof zone / 8},
            sizeof(struct bloom_head));
    buf_add(record, &zone, sizeof zone);
    if (zone.kind == ZONE_TEXT && judge_text(block, field, cells) != NO_KEY)
        add_bloom(block, class, field, SIZE_MAX, cells, record);
}

static int add_cell_classes(const struct raw_block *block, const struct stats *stats,
                            uint32_t field, struct cell *cells, struct buf *record,
                            struct error *err)
{
    struct raw_block class = *block;
    struct cell_classes classes;
    struct batch *batch = &class.batch;
    if (!stats_cell_classes(stats, block->table->sources.fields[field].sources[0], &classes))
        return 0;
    struct cell *in_order = arena_alloc(batch->arena, batch->size * sizeof *in_order);
    uint64_t *bits = arena_alloc(batch->arena, (batch->size / 64 + 1) * 2 * sizeof *bits);
    if (!in_order || !bits ||
        !(batch->rows = arena_alloc(batch->arena, batch->size * sizeof(uint32_t))))
        return fail_memory(err);
    for (uint32_t number = 0; number < classes.count; number++) {
        if (!stats_find_cell_class(stats, &classes, number, batch->size, bits))
            return 0;
        batch->count = 0;
        for (const uint32_t *row = block->batch.rows; row < block->batch.rows + block->batch.count;
             row++) {
            batch->rows[batch->count] = *row;
            batch->count += bits[*row / 64] >> *row % 64 & 1;
        }
        add_cell_class(&class, FIRST_CELL_CLASS + number, field, cells, in_order, record);
    }
    return 0;
}

static int add_label_statistics(struct raw_block *block, const struct stats *stats,
                                struct cell *cells, struct buf *record, struct error *err)
{
    const struct label_sources *sources = &block->table->sources;
    int rc = 0;
    for (uint32_t number = 0; !rc && !stats->labels_known && number < sources->count; number++)
        rc = add_tokens(block, number, record, err);
    for (uint32_t field = 0, left = MOST_WITH_CELL_CLASSES;
         !rc && left && field < stats->zone_count; field++) {
        if (sources->fields[field].source_count != 1)
            continue;
        rc = add_cell_classes(block, stats, field, cells, record, err);
        left--;
    }
    return rc;
}

int blooms_make(struct raw_block *block, const struct stats *stats, struct buf *record,
                struct error *err)
{
    if (block->batch.count == 0 || block->table->sources.has_purposes)
        return 0;
    struct cell *cells = arena_alloc(block->batch.arena, block->batch.size * sizeof *cells);
    if (!cells)
        return fail_memory(err);
    uint32_t number = 0, covered = 0;
    for (const struct label_use *use = stats->uses; number < stats->class_count; use++) {
        if (!use_has_statistics(stats, use))
            continue;
        struct raw_block class = *block;
        struct stats own = stats_of_class(*stats, number);
        class.batch.rows = stats->class_rows[number];
        covered += class.batch.count = use->rows;
        add_blooms(&class, &own, number++, cells, record);
    }
    if (covered < block->batch.count)
        add_blooms(block, stats, ALL_CLASSES, cells, record);
    int rc = add_label_statistics(block, stats, cells, record, err);
    return rc ? rc : buf_check(record, err);
}

struct digest blooms_name(const struct table *table)
{
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, "sieves");
    digest_add(&digester, &table->name, sizeof table->name);
    return digest_end(&digester);
}

void blooms_save(const struct table *table, struct volume_writer *writer)
{
    struct error unsaved; /* lookups are slower then, and no less right */
    volume_put(writer, BLOOMS_BUILD, &table->facts.build_id, sizeof table->facts.build_id);
    volume_commit(writer, &unsaved);
}

static struct volume *open_volume(const struct table *table)
{
    struct digest name = blooms_name(table);
    struct volume *volume = volume_open(table->store, &name);
    uint64_t build;
    if (volume_copy(volume, BLOOMS_BUILD, &build, sizeof build) && build == table->facts.build_id)
        return volume;
    volume_close(volume);
    return NULL;
}

bool blooms_load(const struct table *table, uint64_t block, struct text *record)
{
    struct lazy_volume *blooms = (struct lazy_volume *)&table->blooms;
    if (!table->volume)
        return false;
    pthread_mutex_lock(&blooms->lock);
    if (!blooms->is_tried)
        blooms->volume = open_volume(table);
    blooms->is_tried = true;
    pthread_mutex_unlock(&blooms->lock);
    return packs_get(blooms->volume, BLOOMS_FIRST_PACK, block, record);
}

/* Empty if the record has none for that class and field. */
static struct text find_words(struct text record, uint32_t class, uint32_t field)
{
    struct bloom_head head;
    for (size_t at = 0; at + sizeof head <= record.len; at += head.words * sizeof(uint64_t)) {
        memcpy(&head, record.data + at, sizeof head);
        at += sizeof head;
        if (head.field == field && head.class == class &&
            head.words <= (record.len - at) / sizeof(uint64_t))
            return (struct text){record.data + at, head.words * sizeof(uint64_t)};
    }
    return (struct text){0};
}

bool blooms_may_hold(struct text record, uint32_t class, uint32_t field, struct text text)
{
    struct text words = find_words(record, class, field);
    uint64_t hash = XXH3_64bits(text.data, text.len), word = UINT64_MAX;
    if (words.len)
        memcpy(&word, words.data + word_of(hash, (uint32_t)(words.len / sizeof word)) * sizeof word,
               sizeof word);
    return (word & bits_of(hash)) == bits_of(hash);
}

bool blooms_zone(struct text record, uint32_t class, uint32_t field, struct zone *zone)
{
    struct text words = find_words(record, class, ZONE | field);
    if (words.len == sizeof *zone)
        memcpy(zone, words.data, sizeof *zone);
    return words.len == sizeof *zone;
}

enum admission blooms_admit(struct text record, uint32_t source, const struct auths *auths)
{
    return tokens_admit(find_words(record, source, TOKENS), auths);
}
