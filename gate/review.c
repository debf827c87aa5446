#include "gate/review.h"

#include "base/each.h"
#include "base/util.h"
#include "gate/gate.h"
#include "labels/label.h"
#include "policy/policy.h"

/* How a cell is seen: as it is, or a bit for each mask that it is seen through. */
typedef uint64_t sight;
enum { PLAIN = 1 };

/* One side's scan under one purpose. */
struct witness {
    unsigned side;
    struct table_entry entry;
    struct secure_scan *scan;
};

struct table_review {
    struct engine *engine;
    struct arena arena;
    struct job *job;
    struct witness **witnesses;
    size_t witness_count;
    struct digest masks[63]; /* those met so far; any more share the last bit */
    size_t mask_count;
};

/* Some witnesses that cut the file alike, so that their cells can be compared one by one. */
struct comparison {
    struct job *job;
    struct witness **witnesses;
    size_t count;
    uint32_t fields;
    sight *sights;                /* by witness, then by field: 0 if it is closed */
    pthread_mutex_t lock;         /* guards the two below */
    struct column_count *columns; /* by field */
    uint64_t rows;
};

/* A table that is hidden, or is not for this purpose, is no fault. */
static int add_witness(struct table_review *review, const struct security_context *context,
                       unsigned side, const char *path, struct error *err)
{
    struct arena *arena = &review->arena;
    struct witness *witness = ARENA_NEW(arena, struct witness, 1);
    struct consent_use **consents = ARENA_NEW(arena, struct consent_use *, 1);
    struct buf notes = {0};
    const struct opened *opened;
    review->witnesses =
        arena_extend(arena, review->witnesses, review->witness_count, sizeof(void *));
    if (!witness || !consents || !review->witnesses)
        return fail_memory(err);
    struct table_entry *entry = &witness->entry;
    int rc = catalog_table(context->reader, context->auths, path, arena, entry, err);
    if (rc || entry->is_raw || (context->purpose && !entry->spec.purposes_count))
        return rc == ENOENT ? 0 : rc;
    if (!(rc = context_admit(context, entry, err)) &&
        !(rc = secure_table_open(review->engine, context->reader, entry, arena, review->job,
                                 &opened, err)))
        rc = secure_open(opened, context, &(struct consent_uses){consents, arena, &notes, false},
                         entry, arena, review->job, &witness->scan, err);
    buf_free(&notes);
    witness->side = side;
    review->witnesses[review->witness_count] = witness;
    review->witness_count += !rc;
    return rc == EACCES ? 0 : rc;
}

static int add_side(struct table_review *review, const struct reader *reader, unsigned side,
                    const char *path, struct error *err)
{
    const struct purposes *purposes = &reader->policy->purposes;
    struct security_context context = {.reader = reader, .auths = &reader->auths};
    struct table_entry entry;
    int rc = add_witness(review, &context, side, path, err);
    if (rc || !purposes->count ||
        (rc = catalog_table(reader, &reader->auths, path, &review->arena, &entry, err)))
        return rc == ENOENT ? 0 : rc;
    /* A purpose must be in each of the table's lists, so the first has all that can matter. */
    for (size_t i = 0; !rc && entry.spec.purposes_count && i < entry.spec.purposes->count; i++)
        if (!purposes_allow(purposes, entry.spec.purposes->items[i].name, &reader->auths,
                            &context.purpose, err))
            rc = add_witness(review, &context, side, path, err);
    return rc;
}

static sight sight_of(struct table_review *review, const struct secure_scan *scan, uint32_t field)
{
    const struct exposure *exposure = &scan->exposures[field];
    if (exposure->is_closed || !exposure->mask)
        return exposure->is_closed ? 0 : PLAIN;
    struct digester digester;
    digest_begin(&digester);
    digest_add_string(&digester, exposure->mask->text);
    digest_add_string(&digester, exposure->mask->scope);
    digest_add(&digester, &scan->context.reader->policy->key_digest,
               *exposure->mask->scope ? sizeof(struct digest) : 0);
    const struct digest mask = digest_end(&digester);
    size_t number = 0;
    while (number < review->mask_count && !digest_equal(&review->masks[number], &mask))
        number++;
    if (number == review->mask_count && number + 1 < COUNT_OF(review->masks))
        review->masks[review->mask_count++] = mask;
    return (sight)2 << number;
}

static bool is_more(sight now, sight then)
{
    return !(then & PLAIN) && (now & ~then);
}

/* The scans' own batches for one block. */
struct viewing {
    struct passage *passage;
    struct batch batch;
};

static int count_field(struct comparison *comparison, struct viewing *viewings, uint32_t field,
                       sight *sights[SIDES], struct cell *cells, struct error *err)
{
    struct column_count count = {0};
    for (size_t w = 0; w < comparison->count; w++) {
        const struct batch *batch = &viewings[w].batch;
        const sight seen = comparison->sights[w * comparison->fields + field];
        if (seen && hide_cells(viewings[w].passage, field, batch->rows, batch->count, cells, err))
            return error_code(err->code);
        for (uint32_t i = 0; seen && i < batch->count; i++)
            sights[comparison->witnesses[w]->side][batch->rows[i]] |=
                cells[batch->rows[i]].len ? seen : 0;
    }
    for (const struct viewing *viewing = viewings; viewing < viewings + comparison->count;
         viewing++) {
        for (uint32_t i = 0; i < viewing->batch.count; i++) {
            sight *before = &sights[BEFORE][viewing->batch.rows[i]];
            sight *after = &sights[AFTER][viewing->batch.rows[i]];
            count.cells += *before != 0;
            count.masked += *before && !(*before & PLAIN);
            count.gained += is_more(*after, *before);
            count.lost += is_more(*before, *after);
            *before = *after = 0;
        }
    }
    pthread_mutex_lock(&comparison->lock);
    comparison->columns[field].cells += count.cells;
    comparison->columns[field].masked += count.masked;
    comparison->columns[field].gained += count.gained;
    comparison->columns[field].lost += count.lost;
    pthread_mutex_unlock(&comparison->lock);
    return 0;
}

static void count_rows(struct comparison *comparison, const struct viewing *viewings,
                       uint8_t *is_counted)
{
    uint64_t rows = 0;
    for (size_t w = 0; w < comparison->count && comparison->witnesses[w]->side == BEFORE; w++) {
        for (uint32_t i = 0; i < viewings[w].batch.count; i++) {
            rows += !is_counted[viewings[w].batch.rows[i]];
            is_counted[viewings[w].batch.rows[i]] = true;
        }
    }
    pthread_mutex_lock(&comparison->lock);
    comparison->rows += rows;
    pthread_mutex_unlock(&comparison->lock);
}

static int compare_block(void *context, uint64_t block, struct arena *scratch, struct error *err)
{
    struct comparison *comparison = context;
    const uint32_t size = comparison->witnesses[0]->scan->table->blocks[block].size;
    struct viewing *viewings = ARENA_NEW(scratch, struct viewing, comparison->count);
    sight *sights[SIDES] = {ARENA_NEW(scratch, sight, size), ARENA_NEW(scratch, sight, size)};
    struct cell *cells = arena_alloc(scratch, size * sizeof *cells);
    uint8_t *is_counted = ARENA_NEW(scratch, uint8_t, size);
    int rc =
        viewings && sights[BEFORE] && sights[AFTER] && cells && is_counted ? 0 : fail_memory(err);
    for (size_t w = 0; !rc && w < comparison->count; w++) {
        viewings[w].batch = (struct batch){.job = comparison->job, .arena = scratch};
        if (!(rc = secure_fetch(comparison->witnesses[w]->scan, WHOLE_BLOCK(block), scratch,
                                &viewings[w].passage, err)))
            rc = secure_select(viewings[w].passage, &viewings[w].batch, err);
    }
    if (!rc)
        count_rows(comparison, viewings, is_counted);
    for (uint32_t field = 0; !rc && field < comparison->fields; field++)
        rc = count_field(comparison, viewings, field, sights, cells, err);
    return rc;
}

struct column_count *review_column(struct review *review, struct arena *arena, const char *name)
{
    const struct field *known = schema_find(&review->names, text_of(name));
    if (known && strcmp(known->name, name) == 0)
        return &review->columns[known->slot];
    review->columns =
        arena_extend(arena, review->columns, review->column_count, sizeof *review->columns);
    if (!review->columns || !(name = arena_string(arena, name)) ||
        schema_add(&review->names, arena, name, (uint32_t)review->column_count, &(struct error){0}))
        return NULL;
    review->columns[review->column_count].name = name;
    return &review->columns[review->column_count++];
}

static int sum_up(const struct comparison *comparison, struct arena *arena, struct review *review,
                  struct error *err)
{
    const struct schema *columns = &comparison->witnesses[0]->scan->sources->columns;
    review->rows += comparison->rows;
    for (const struct field *column = columns->fields; column < columns->fields + columns->count;
         column++) {
        const struct column_count *own = &comparison->columns[column->slot];
        struct column_count *all = review_column(review, arena, column->name);
        if (!all)
            return fail_memory(err);
        *all = (struct column_count){all->name, all->cells + own->cells, all->masked + own->masked,
                                     all->gained + own->gained, all->lost + own->lost};
    }
    return 0;
}

static int compare(struct table_review *table, size_t first, size_t end, struct arena *arena,
                   struct review *review, struct error *err)
{
    if (first == end)
        return 0;
    const struct scan_facts *facts = &table->witnesses[first]->scan->facts;
    struct comparison comparison = {
        table->job,
        table->witnesses + first,
        end - first,
        facts->fields,
        ARENA_NEW(&table->arena, sight, (end - first) * facts->fields),
        PTHREAD_MUTEX_INITIALIZER,
        .columns = ARENA_NEW(&table->arena, struct column_count, facts->fields)};
    if (!comparison.sights || !comparison.columns)
        return fail_memory(err);
    for (size_t i = 0; i < comparison.count * facts->fields; i++)
        comparison.sights[i] =
            sight_of(table, comparison.witnesses[i / facts->fields]->scan, i % facts->fields);
    int rc =
        job_each(table->job, facts->numbers, facts->is_sequential, compare_block, &comparison, err);
    return rc ? rc : sum_up(&comparison, arena, review, err);
}

static bool cut_alike(const struct secure_scan *a, const struct secure_scan *b)
{
    bool alike = a->facts.fields == b->facts.fields && a->facts.numbers == b->facts.numbers;
    for (uint32_t field = 0; alike && field < a->facts.fields; field++)
        alike = strcmp(a->reader->headings.names[field], b->reader->headings.names[field]) == 0;
    for (uint64_t block = 0; alike && block < a->facts.numbers; block++)
        alike = a->table->blocks[block].checksum == b->table->blocks[block].checksum &&
                a->table->blocks[block].size == b->table->blocks[block].size;
    return alike;
}

/* Where the two policies read the file in different ways, all that was seen is lost, and all that
 * will be is gained. */
static int compare_sides(struct table_review *table, size_t before, struct arena *arena,
                         struct review *review, struct error *err)
{
    struct witness **all = table->witnesses;
    const size_t count = table->witness_count;
    for (size_t w = 1; w < count; w++)
        if (all[w]->side == all[w - 1]->side && !cut_alike(all[w]->scan, all[w - 1]->scan))
            return fail(err, EIO, "the table is changing");
    if (!before || before == count || cut_alike(all[0]->scan, all[before]->scan))
        return compare(table, 0, count, arena, review, err);
    int rc = compare(table, 0, before, arena, review, err);
    return rc ? rc : compare(table, before, count, arena, review, err);
}

int review_table(struct engine *engine, const struct reader *const readers[SIDES], const char *path,
                 struct arena *arena, struct job *job, struct review *review, struct error *err)
{
    struct table_review table = {engine, .job = job};
    size_t ends[SIDES] = {0};
    int rc = 0;
    *review = (struct review){0};
    for (unsigned side = 0; !rc && side < SIDES; side++) {
        if (readers[side] && (rc = add_side(&table, readers[side], side, path, err)) == EIO) {
            review->faults[side] = *err;
            rc = 0;
        }
        ends[side] = table.witness_count;
    }
    if (!rc)
        rc = compare_sides(&table, ends[BEFORE], arena, review, err);
    arena_free(&table.arena);
    return input_errno(rc, err);
}

static int give_policy_labels(const struct table_spec *spec, struct label_taker taker,
                              struct error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < spec->label_count; i++)
        rc = taker.take(taker.context, text_of(spec->labels[i]), err);
    for (size_t i = 0; !rc && i < spec->column_count + spec->tag_count; i++)
        rc = taker.take(taker.context, text_of(spec_column_rule(spec, i)->label), err);
    for (size_t i = 0; !rc && i < spec->rule_count; i++)
        if (!spec->rules[i].values.count)
            rc = taker.take(taker.context, text_of(spec->rules[i].label), err);
    return rc;
}

struct label_walk {
    const struct secure_scan *scan;
    struct job *job;
    struct label_taker taker;
};

static int give_block_labels(void *context, uint64_t block, struct arena *scratch,
                             struct error *err)
{
    const struct label_walk *walk = context;
    const struct label_sources *sources = walk->scan->sources;
    struct row_group group = {0};
    int rc = row_group_fetch(&group, walk->scan->groups, block, scratch, err);
    if (!rc)
        rc = row_group_open(&group, walk->job, err);
    for (const struct label_source *source = sources->list;
         !rc && source < sources->list + sources->count; source++) {
        const struct cell *labels;
        if (source->label && !source->template)
            continue;
        rc = label_source_texts(source, group.raw, &labels, err);
        for (uint32_t i = 0; !rc && i < group.raw->count; i++)
            rc = walk->taker.take(walk->taker.context, cell_text(labels[group.raw->rows[i]]), err);
    }
    return rc;
}

int review_labels(struct engine *engine, const struct reader *overseer,
                  const struct table_entry *entry, struct job *job, struct label_taker taker,
                  struct error *err)
{
    struct table_review table = {engine, .job = job};
    int rc = give_policy_labels(&entry->spec, taker, err);
    if (!rc)
        rc = add_side(&table, overseer, BEFORE, entry->path, err);
    const struct secure_scan *scan = rc || !table.witness_count ? NULL : table.witnesses[0]->scan;
    if (scan && scan->sources->count)
        rc = job_each(job, scan->facts.numbers, true, give_block_labels,
                      &(struct label_walk){scan, job, taker}, err);
    arena_free(&table.arena);
    return rc == EIO ? 0 : input_errno(rc, err);
}

enum { MOST_SAMPLED = 12 };

/* The first distinct labels of a label column. */
struct label_sample {
    const char *labels[MOST_SAMPLED + 1];
    size_t count;
};

struct label_survey {
    const struct secure_scan *scan;
    struct table_review *table;
    struct label_sample *samples; /* by label source */
};

/* A malformed one is nobody's label, and may be a cell that has slipped. */
static int sample_label(struct label_sample *sample, struct arena *arena, struct text label,
                        struct error *err)
{
    for (size_t i = 0; i < sample->count; i++)
        if (text_equal(text_of(sample->labels[i]), label))
            return 0;
    if (!label.len || label_fault(label))
        return 0;
    const char *copy =
        sample->count < MOST_SAMPLED ? arena_copy(arena, label.data, label.len) : MORE_LABELS;
    sample->labels[sample->count++] = copy;
    return copy ? 0 : fail_memory(err);
}

static int sample_block(void *context, uint64_t block, struct arena *scratch, struct error *err)
{
    const struct label_survey *survey = context;
    const struct label_sources *sources = survey->scan->sources;
    struct row_group group = {0};
    int rc = 0;
    for (uint32_t s = 0; !rc && s < sources->count; s++) {
        struct label_sample *sample = &survey->samples[s];
        const struct cell *labels;
        if (sources->list[s].label || sample->count > MOST_SAMPLED)
            continue;
        if (!group.raw &&
            !(rc = row_group_fetch(&group, survey->scan->groups, block, scratch, err)))
            rc = row_group_open(&group, survey->table->job, err);
        if (!rc)
            rc = label_source_texts(&sources->list[s], group.raw, &labels, err);
        for (uint32_t i = 0; !rc && i < group.raw->count && sample->count <= MOST_SAMPLED; i++)
            rc = sample_label(sample, &survey->table->arena, cell_text(labels[group.raw->rows[i]]),
                              err);
    }
    return rc;
}

static int give_source(const struct label_survey *survey, uint32_t number, const char *column,
                       struct label_finder finder, struct error *err)
{
    const char *rule = survey->scan->sources->list[number].label;
    const struct label_sample *sample = &survey->samples[number];
    int rc = rule ? finder.find(finder.context, column, text_of(rule), err) : 0;
    for (size_t i = 0; !rc && i < sample->count; i++)
        rc = finder.find(finder.context, column, text_of(sample->labels[i]), err);
    return rc;
}

static int give_places(const struct label_survey *survey, struct label_finder finder,
                       struct error *err)
{
    const struct label_sources *sources = survey->scan->sources;
    int rc = 0;
    for (uint32_t s = 0; !rc && s < sources->count; s++)
        rc = sources->list[s].on_row ? give_source(survey, s, NULL, finder, err) : 0;
    for (uint32_t c = 0; !rc && c < sources->columns.count; c++) {
        const struct field *column = &sources->columns.fields[c];
        const struct field_labels *field = &sources->fields[column->slot];
        for (size_t i = 0; !rc && !field->is_unlisted && i < field->rule_count; i++) {
            const char *label =
                spec_column_rule(&survey->scan->entry->spec, field->rules[i])->label;
            rc = label ? finder.find(finder.context, column->name, text_of(label), err) : 0;
        }
        for (size_t i = 0; !rc && !field->is_unlisted && i < field->source_count; i++)
            rc = give_source(survey, field->sources[i], column->name, finder, err);
    }
    return rc;
}

int review_places(struct engine *engine, const struct reader *overseer,
                  const struct table_entry *entry, struct job *job, struct label_finder finder,
                  struct error *err)
{
    struct table_review table = {engine, .job = job};
    int rc = add_side(&table, overseer, BEFORE, entry->path, err);
    if (!rc && table.witness_count) {
        const struct secure_scan *scan = table.witnesses[0]->scan;
        struct label_survey survey = {
            scan, &table, ARENA_NEW(&table.arena, struct label_sample, scan->sources->count)};
        rc = survey.samples ? job_each(job, scan->facts.numbers, true, sample_block, &survey, err)
                            : fail_memory(err);
        if (!rc)
            rc = give_places(&survey, finder, err);
    }
    arena_free(&table.arena);
    return input_errno(rc, err);
}
