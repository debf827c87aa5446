#include "index/reading.h"

#include <pthread.h>

#include "base/turn.h"
#include "base/util.h"
#include "formats/coding.h"
#include "index/bloom.h"
#include "index/examine.h"
#include "index/volume.h"

/* Past these, a block's labels go unlisted, and it is never passed by. */
enum { POOL_BYTES = 2 << 20, MOST_LABELS = 16384 };

struct reading_run {
    const struct index_reading *reading;
    struct table *table;
    struct arena arena;
    struct raw_table raw;
    struct input rows; /* the source, as far as a footer */
    struct label_pool *pool;

    atomic_ullong claimed;
    struct turn cutting; /* guards the cutter; one who waits for a long row gives up its core */
    struct cutter cutter;

    pthread_mutex_t lock; /* guards the clues */
    clues *all_clues;     /* the table's leave out its tail, which may be half written */

    struct turn turn; /* guards the table and all below */
    struct buf blocks, record;
    struct packer stats, blooms;
    uint32_t *listed; /* by id in the pool: 1 + the label's place in the table's list */
    uint32_t *spellings;
    uint64_t lines;
    atomic_bool stopped;
    struct error error;
};

/* One piece, as a thread leaves it for the step that runs in order. */
struct work {
    struct piece piece;
    struct examined examined;
    struct stats stats;
    struct buf blooms;
    clues *clues;
    struct error err;
};

static uint32_t field_count(const struct reading_run *run)
{
    return run->table->layout.form.dialect.fields;
}

static int examine(struct reading_run *run, struct work *work)
{
    struct examined *examined = &work->examined;
    int rc = job_check(run->reading->job, &work->err);
    if (!rc)
        rc = examine_piece(&run->raw, run->reading->request->input, &work->piece, examined,
                           &work->err);
    if (rc || examined->is_withheld || (rc = examine_widths(examined, &work->err)))
        return rc;
    if (run->reading->stretch)
        return stats_find_clues(&examined->raw, work->clues, &work->err);
    if (!run->raw.sources.guarded)
        rc = examine_written_size(examined, plain_separator(run->reading->request->path),
                                  &work->err);
    if (!rc)
        rc = stats_gather(&work->stats, &examined->raw, run->pool, work->clues, &work->err);
    return rc || !run->blooms.writer
               ? rc
               : blooms_make(&examined->raw, &work->stats, &work->blooms, &work->err);
}

/* Gives the label's place in the table's list. False if the list is full. */
static bool list_label(struct reading_run *run, label_id id, uint32_t *place)
{
    struct table *table = run->table;
    if (id >= MOST_LABELS || id == LABEL_OVERFLOW)
        return false;
    if (!run->listed[id]) {
        struct text text = label_text(run->pool, id);
        uint32_t count = table->facts.label_count;
        struct text *labels = arena_extend(&table->arena, table->labels, count, sizeof *labels);
        char *copy = arena_copy(&table->arena, text.data, text.len);
        if (!labels || !copy)
            return false;
        labels[count] = (struct text){copy, text.len};
        table->labels = labels;
        run->listed[id] = ++table->facts.label_count;
    }
    *place = run->listed[id] - 1;
    return true;
}

/* The labels of `stats` are ids in the pool, or else places in the list of `old`. */
static void add_block(struct reading_run *run, const struct block *block, struct stats *stats,
                      const struct table *old)
{
    for (uint32_t i = 0; stats && stats->labels_known && i < stats->use_count; i++) {
        uint32_t *label = &stats->uses[i].label;
        stats->labels_known =
            list_label(run, old ? label_intern(run->pool, old->labels[*label]) : *label, label);
    }
    run->record.len = 0;
    if (stats)
        stats_encode(stats, &run->record);
    packer_add(&run->stats,
               (struct text){run->record.data, run->record.failed ? 0 : run->record.len});
    buf_add(&run->blocks, block, sizeof *block);
    run->table->facts.block_count++;
    run->lines += block->lines;
}

static int check_spellings(struct reading_run *run, struct error *err)
{
    spelling_settle(&run->table->layout, run->raw.read, run->all_clues, run->spellings);
    if (memcmp(run->spellings, run->table->spellings, field_count(run) * sizeof(uint32_t)) == 0)
        return 0;
    return fail(err, WRONG_SPELLING, "numbers or dates are spelled otherwise than was assumed");
}

static int accept(struct reading_run *run, struct work *work, uint64_t order)
{
    struct table *table = run->table;
    table->facts.tail_withheld = work->examined.is_withheld;
    if (work->examined.is_withheld)
        return 0;
    table->facts.has_tail = work->piece.is_tail;
    table->facts.tail_in_doubt = work->examined.raw.is_in_doubt;
    table->facts.has_utf8 |= work->examined.has_utf8 && !work->piece.is_tail;
    add_block(run, &work->examined.block, run->reading->stretch ? NULL : &work->stats, NULL);
    packer_add(&run->blooms, (struct text){work->blooms.data, work->blooms.len});
    pthread_mutex_lock(&run->lock);
    for (uint32_t field = 0; field < field_count(run); field++) {
        run->all_clues[field] |= work->clues[field];
        table->clues[field] |= work->piece.is_tail ? 0 : work->clues[field];
    }
    pthread_mutex_unlock(&run->lock);
    return order == 0 && run->reading->may_stop_early ? check_spellings(run, &work->err) : 0;
}

static void stop(struct reading_run *run, const struct work *work)
{
    struct table_facts *facts = &run->table->facts;
    run->error = work->err;
    run->stopped = true;
    facts->fault_in_tail = work->piece.is_tail;
    facts->fault_hint = work->piece.hint ? work->piece.hint : work->examined.hint;
    /* The quote of a half-written line may yet be closed. */
    if (facts->fault_hint == HINT_NO_QUOTES && work->piece.is_tail &&
        !memchr(work->piece.bytes.data, '\n', work->piece.bytes.len))
        facts->fault_hint = HINT_NONE;
    facts->fault_reach = work->examined.fault_reach;
    /* In a UTF-8 file, that is most likely a character of which the rest is yet to be written. */
    if (run->error.code == WRONG_GUESS && (work->piece.is_tail || run->reading->stretch) &&
        facts->has_utf8)
        run->error.code = EIO;
    /* A line number would count hidden rows. */
    if ((run->error.code == EIO || run->error.code == E2BIG) && !run->raw.sources.guarded &&
        work->piece.bytes.len)
        error_prefix(&run->error, "%s %llu",
                     format_is_document(facts->coding.format) ? "row" : "line",
                     (unsigned long long)run->lines + work->examined.fault_line + 1);
}

static bool step(void *context, struct arena *scratch)
{
    struct reading_run *run = context;
    struct work work = {.examined.raw.batch = {.job = run->reading->job, .arena = scratch}};
    pthread_mutex_lock(&run->lock);
    work.clues = (clues *)arena_copy(scratch, run->table->clues, field_count(run) * sizeof(clues));
    pthread_mutex_unlock(&run->lock);

    uint64_t order = run->claimed++;
    turn_wait(&run->cutting, order, run->reading->job);
    if (run->stopped || run->cutter.is_done) {
        turn_pass(&run->cutting);
        return false;
    }
    int rc = work.clues ? cutter_next(&run->cutter, scratch, &work.piece, &work.err)
                        : fail_memory(&work.err);
    turn_pass(&run->cutting);

    if (work.piece.is_tail && run->reading->stretch && !run->reading->stretch->takes_tail)
        work.piece.bytes.len = 0;
    if (!rc && work.piece.bytes.len)
        rc = examine(run, &work);
    turn_wait(&run->turn, order, run->reading->job);
    if (!run->stopped && (rc || (work.piece.bytes.len && accept(run, &work, order))))
        stop(run, &work);
    turn_pass(&run->turn);
    buf_free(&work.blooms);
    return rc == 0;
}

static void keep_old_blocks(struct reading_run *run)
{
    const struct table *old = run->reading->old;
    for (uint64_t number = 0; number < run->reading->kept; number++) {
        struct label_use uses[MOST_USES];
        struct stats stats;
        bool has_stats = stats_load(old, number, uses, &stats);
        add_block(run, &old->blocks[number], has_stats ? &stats : NULL, old);
        struct text blooms;
        packer_add(&run->blooms, blooms_load(old, number, &blooms) ? blooms : (struct text){0});
        run->cutter.offset = old->blocks[number].offset + old->blocks[number].len;
    }
    memcpy(run->table->clues, old->clues, field_count(run) * sizeof(clues));
    memcpy(run->all_clues, old->clues, field_count(run) * sizeof(clues));
    run->table->facts.has_utf8 = old->facts.has_utf8;
}

/* Checks the text of all that lies before the rows. */
static int check_head(struct table *table, const struct input *input, struct job *job,
                      struct error *err)
{
    struct arena scratch = job_scratch(job);
    struct cutter cutter = {input, &LINES_DIALECT, .offset = 0};
    uint64_t end = table->layout.form.rows_start;
    int rc = 0;
    while (!rc && !cutter.is_done && cutter.offset < end) {
        struct piece piece;
        uint32_t line;
        if (!(rc = cutter_next(&cutter, &scratch, &piece, err))) {
            piece.bytes.len = MIN(piece.bytes.len, end - piece.offset);
            rc = coding_check(&table->facts.coding, input, piece.bytes, &table->facts.has_utf8,
                              &line, err);
        }
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return rc;
}

static int prepare(struct reading_run *run, struct error *err)
{
    const struct table_request *request = run->reading->request;
    struct table *table = run->table;
    const struct form *form = &table->layout.form;
    table_begin_cutter(table, request->input, &run->rows, &run->cutter);
    const struct stretch *stretch = run->reading->stretch;
    run->lines = stretch ? stretch->lines : form->lines_before_rows;
    if (stretch)
        run->cutter.offset = stretch->offset;
    run->all_clues =
        (clues *)arena_copy(&run->arena, table->clues, field_count(run) * sizeof(clues));
    run->spellings = ARENA_NEW(&run->arena, uint32_t, field_count(run));
    if (!run->all_clues || !run->spellings)
        return fail_memory(err);
    bool is_at_top = run->cutter.offset == form->rows_start;
    int rc = is_at_top ? check_head(table, request->input, run->reading->job, err) : 0;
    if (!rc)
        rc = raw_table_bind(&run->raw, &run->arena, table, request->spec, NULL, err);
    if (rc || !run->raw.sources.count || stretch)
        return rc;
    run->listed = ARENA_NEW(&run->arena, uint32_t, MOST_LABELS);
    return run->listed ? label_pool_open(POOL_BYTES, &run->pool, err) : fail_memory(err);
}

static int read_rows(struct reading_run *run, struct error *err)
{
    struct table *table = run->table;
    if (run->reading->kept)
        keep_old_blocks(run);
    job_spread(run->reading->job, step, run);
    table->blocks = (void *)arena_copy(&table->arena, run->blocks.data, run->blocks.len);
    if (!table->blocks || run->blocks.failed)
        return fail_memory(err);
    if (run->error.code == EIO || run->error.code == E2BIG)
        table->facts.fault = run->error;
    else if (run->error.code)
        return (*err = run->error).code;
    return check_spellings(run, err);
}

int reading_run(const struct index_reading *reading, struct error *err)
{
    struct reading_run run = {
        .reading = reading,
        .table = reading->table,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .stats = {.writer = reading->writer, .key = KEY_FIRST_STATS},
        .blooms = {.writer = reading->bloom_writer, .key = BLOOMS_FIRST_PACK}};
    int rc = prepare(&run, err);
    if (!rc)
        rc = read_rows(&run, err);
    if (rc == WRONG_SPELLING)
        memcpy(run.table->spellings, run.spellings, field_count(&run) * sizeof(uint32_t));
    label_pool_close(run.pool);
    packer_end(&run.stats);
    packer_end(&run.blooms);
    buf_free(&run.blocks);
    buf_free(&run.record);
    arena_free(&run.arena);
    return rc;
}
