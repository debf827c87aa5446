/* An encoding, a spelling or a way of quoting may show only in the last row, and labels and zones
 * depend on them all. So a file is read under the likeliest assumptions, and again if they prove
 * wrong. */
#include "index/build.h"

#include "base/util.h"
#include "formats/coding.h"
#include "formats/csv/cutter.h"
#include "index/bloom.h"
#include "index/origin.h"
#include "index/reading.h"

/* Each lesson of the layout may take one, and then as many for the footer and the spellings. */
enum { MOST_READINGS = 24 };
/* The rows end elsewhere, or are laid out otherwise, than was assumed. */
enum { WRONG_LAYOUT = EPROTO };
/* A smaller file is read whole in no time. */
enum { WORTH_BLOOMS = 16 * BLOCK_BYTES };

struct build {
    const struct table_request *request;
    struct store *store;
    struct job *job;
    struct table_facts facts; /* those that are known before a reading */
    struct lessons lessons;
    bool knows_footer;
    const struct table *old;
    uint64_t kept;
    struct table *refuted; /* the last reading, if it found better spellings */
};

static int detect_layout(const struct build *build, const struct lessons *lessons,
                         struct arena *arena, struct layout *layout, struct error *err)
{
    const struct table_request *request = build->request;
    return layout_detect(request->input, request->path, request->spec, lessons, build->job, arena,
                         layout, err);
}

/* Whether the policy promises that the table's bytes stand: it is the very same file, and longer.
 */
static bool is_vouched_for(const struct build *build, const struct table *table,
                           const struct stamp *now)
{
    const struct table_facts *was = &table->facts;
    return build->request->spec->is_append_only && now->size > was->stamp.size &&
           now->inode == was->stamp.inode && was->birth && was->birth == build->facts.birth;
}

/* SOURCE_CHANGED unless the file still starts with the table's head and first `count` blocks. */
static int verify(const struct build *build, const struct table *table, uint64_t count,
                  const struct stamp *now, struct error *err)
{
    struct arena arena = {0};
    struct layout layout;
    int rc = input_begin(build->request->input, build->facts.stamp.size, &table->facts.coding, err);
    /* JSON's keys lie in its blocks, and finding them again would take a whole reading. */
    const bool has_head = !table->layout.form.is_keyed;
    if (!rc && has_head)
        rc = detect_layout(build, &table->layout.form.lessons, &arena, &layout, err);
    if (rc == EIO || (!rc && has_head && !form_equal(&layout.form, &table->layout.form)))
        rc = fail_changed(err);
    arena_free(&arena);
    /* Its two ends tell most files that were written over from one that grew. */
    const struct input *input = build->request->input;
    if (rc || count < 2 || !is_vouched_for(build, table, now))
        return rc ? rc : verify_blocks(table->blocks, count, input, build->job, err);
    const struct block ends[] = {table->blocks[0], table->blocks[count - 1]};
    return verify_blocks(ends, COUNT_OF(ends), input, build->job, err);
}

static bool may_have_grown(const struct build *build, const struct table *old)
{
    if (!old || !old->volume || old->layout.form.is_typed ||
        old->facts.stamp.size > build->facts.stamp.size || old->facts.guess_is_weak ||
        (old->facts.fault.code && !old->facts.fault_in_tail))
        return false;
    struct coding coding = build->facts.coding;
    if (coding.is_guess && *old->facts.coding.encoding)
        coding_guess_again(&coding);
    return memcmp(&coding, &old->facts.coding, sizeof coding) == 0;
}

/* A short last block is cut afresh, so that many small appends do not leave many small blocks. */
static int adopt(struct build *build, const struct table *old, struct error *err)
{
    uint64_t whole = may_have_grown(build, old) ? old->facts.block_count - old->facts.has_tail : 0;
    if (whole < 2)
        return 0;
    int rc = verify(build, old, whole, &build->facts.stamp, err);
    if (rc)
        return rc == SOURCE_CHANGED || rc == EIO ? 0 : rc;
    build->old = old;
    build->kept = whole - (old->blocks[whole - 1].len < BLOCK_BYTES / 2);
    build->facts.coding = old->facts.coding;
    build->lessons = old->layout.form.lessons;
    return 0;
}

static int assume(struct build *build, struct table *table, struct error *err)
{
    table->facts = build->facts;
    table->facts.lineage = build->kept ? build->old->facts.lineage : table->facts.build_id;
    table->built_at = clock_now();
    int rc = input_begin(build->request->input, table->facts.stamp.size, &table->facts.coding, err);
    if (!rc && build->kept && build->old->layout.form.is_keyed)
        rc = table_copy_layout(table, &build->old->layout) ? 0 : fail_memory(err);
    else if (!rc)
        rc = detect_layout(build, &build->lessons, &table->arena, &table->layout, err);
    if (rc)
        return rc;
    const struct table *earlier = build->kept ? build->old : build->refuted;
    if ((rc = table_assume_spellings(table, &build->request->spec->read, err)) || !earlier)
        return rc;
    if (!form_equal(&earlier->layout.form, &table->layout.form))
        return fail_changed(err);
    memcpy(table->spellings, earlier->spellings,
           table->layout.form.dialect.fields * sizeof *table->spellings);
    return 0;
}

/* If the file was written meanwhile, what was read is one version only if it all still stands. */
static int confirm(const struct build *build, struct table *table, struct error *err)
{
    struct stamp now;
    int rc = input_stamp(build->request->input, &now, err);
    if (rc || stamp_equal(&now, &table->facts.stamp))
        return rc;
    /* The byte that refuted UTF-8 may be gone. */
    table->facts.guess_is_weak |=
        table->facts.coding.is_guess && *table->facts.coding.encoding && !build->kept;
    return verify(build, table, table->facts.block_count, &now, err);
}

static void set_origins(const struct index_reading *reading)
{
    const struct table_request *request = reading->request;
    const struct table *table = reading->table;
    struct buf origin = {0};
    if (request->data)
        origin_add(&origin, request->data, request->file, &table->facts.stamp, &table->name);
    volume_set_origin(reading->writer, &origin);
    volume_set_origin(reading->bloom_writer, &origin);
    buf_free(&origin);
}

/* What it finds in a guarded table is that table's fault. */
static int find_footer(struct build *build, struct table *table, struct error *err)
{
    const struct table_request *request = build->request;
    struct table_facts *facts = &table->facts;
    int rc = footer_find(request->input, table_text_size(table), &table->layout,
                         &request->spec->read, build->job, &facts->footer, err);
    build->facts.footer = facts->footer;
    build->knows_footer = true;
    if (facts->block_count && facts->fault.code && rc == EIO &&
        !table->layout.form.dialect.is_guarded)
        return 0; /* the reading has met that damage, and knows its line */
    return rc;
}

/* The end of a sequential source is looked at last, since that takes unpacking it all. */
static int read_rows(struct build *build, const struct index_reading *reading, struct error *err)
{
    struct table *table = reading->table;
    struct input *input = build->request->input;
    const struct table_facts *facts = &table->facts;
    int rc = build->knows_footer || input_is_sequential(input) ? 0 : find_footer(build, table, err);
    if (rc)
        return rc;
    if (facts->footer.end && build->kept &&
        facts->footer.start <
            build->old->blocks[build->kept - 1].offset + build->old->blocks[build->kept - 1].len)
        return fail(err, WRONG_LAYOUT, "old rows are now part of a footer");
    if ((rc = reading_run(reading, err)))
        return rc;
    if (!build->knows_footer && ((rc = find_footer(build, table, err)) || facts->footer.end))
        return rc ? rc : fail(err, WRONG_LAYOUT, "there is a footer");
    if (!facts->fault.code ||
        !layout_learn(&table->layout, facts->fault_hint, facts->fault_reach, &build->lessons))
        return 0;
    build->facts.guess_is_weak |= facts->fault_in_tail;
    memset(&build->facts.footer, 0, sizeof build->facts.footer);
    build->knows_footer = false;
    return fail(err, WRONG_LAYOUT, "a row is laid out otherwise than was assumed");
}

bool table_touch(const struct table *table)
{
    if (!table->volume)
        return false;
    volume_touch(table->store, &table->name);
    if (table->facts.stamp.size < WORTH_BLOOMS)
        return true;
    struct digest blooms = blooms_name(table);
    return volume_touch(table->store, &blooms);
}

void table_warn_of_refusal(struct store *store, const char *path, const char *cause)
{
    struct error warning;
    if (cause)
        error_set(&warning, E2BIG, "its index is not stored, so look-ups read all of it: %s",
                  cause);
    else
        error_set(&warning, E2BIG,
                  "its Bloom filters do not fit in --index-size or on the index folder's disk, so "
                  "look-ups by a key may read all of it");
    store_warn(store, path, warning.message);
}

/* Whether reading it again is about as quick as opening a volume's file. A sheet is only a part of
 * its file, but needs the whole workbook's shared strings. */
static bool is_small(const struct table *table)
{
    enum { SMALL_TABLE_BYTES = 8 << 10 };
    const uint64_t file = table->facts.stamp.size, text = table_text_size(table);
    if (file <= SMALL_TABLE_BYTES)
        return text <= BLOCK_BYTES;
    return table->facts.coding.format == SOURCE_SHEET && file < WORTH_BLOOMS &&
           text <= SMALL_TABLE_BYTES;
}

static void save(const struct build *build, const struct index_reading *reading)
{
    struct table *table = reading->table;
    struct error failure;
    if (!is_small(table))
        volume_give_file(reading->writer);
    int rc = table_save(table, build->store, reading->writer, &failure);
    if (!table->volume) {
        volume_abandon(reading->bloom_writer);
    } else if (reading->bloom_writer) {
        struct digest outdated = blooms_name(table);
        volume_remove(build->store, &outdated);
        blooms_save(table, reading->bloom_writer);
    }
    if (build->request->data && (rc || (table->volume && !table_touch(table))))
        table_warn_of_refusal(build->store, build->request->path, rc ? failure.message : NULL);
}

static int read_once(struct build *build, struct table *table, struct error *err)
{
    int rc = assume(build, table, err);
    if (rc)
        return rc;
    const uint64_t size = table->facts.stamp.size;
    struct index_reading reading = {
        build->request, build->job,  volume_begin_resident(build->store, &table->name), table,
        build->old,     build->kept, .may_stop_early = !build->refuted && !build->kept};
    if (size >= WORTH_BLOOMS) {
        struct digest blooms = blooms_name(table);
        reading.bloom_writer = volume_begin(build->store, &blooms);
    }
    set_origins(&reading);
    if ((rc = read_rows(build, &reading, err)) || (rc = confirm(build, table, err))) {
        volume_abandon(reading.writer);
        volume_abandon(reading.bloom_writer);
        return rc;
    }
    save(build, &reading);
    return 0;
}

static void learn(struct build *build, struct table *table, int rc)
{
    table_release(build->refuted);
    build->refuted = rc == WRONG_SPELLING ? table_hold(table) : NULL;
    build->kept = 0;
    if (rc == WRONG_GUESS) {
        coding_guess_again(&build->facts.coding);
        build->facts.guess_is_weak |= table->facts.fault_in_tail;
    }
}

int table_build(const struct table_request *request, const struct table *old, struct store *store,
                struct job *job, struct table **built, struct error *err)
{
    struct build build = {.request = request, .store = store, .job = job};
    struct table_facts *facts = &build.facts;
    facts->birth = stamp_birth(request->input->fd);
    facts->built_on = clock_date();
    facts->room = store_room(store);
    randombytes_buf(&facts->build_id, sizeof facts->build_id);
    int rc = input_settled_stamp(request->input, &facts->stamp, err);
    if (!rc)
        rc = coding_detect(request->input, facts->stamp.size, request->file, &request->spec->read,
                           &facts->coding, err);
    if (rc || (rc = adopt(&build, old, err)))
        return rc;
    for (int readings = 1;; readings++) {
        struct table *table = table_new(&request->name);
        rc = table ? read_once(&build, table, err) : fail_memory(err);
        bool refuted = table && (rc == WRONG_GUESS || rc == WRONG_SPELLING || rc == WRONG_LAYOUT);
        if (refuted)
            learn(&build, table, rc);
        if (rc)
            table_release(table);
        else
            *built = table;
        if (refuted && readings < MOST_READINGS)
            continue;
        table_release(build.refuted);
        return refuted ? fail_changed(err) : rc;
    }
}
