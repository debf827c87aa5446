#include "index/growth.h"

#include "base/limits.h"
#include "base/util.h"
#include "formats/coding.h"
#include "formats/json/lines.h"
#include "index/reading.h"

enum {
    STEP_BYTES = 2 * MAX_ROW_BYTES, /* so that every step takes a row */
    SEAL_BYTES = 4096,
    /* Until there are this many rows, more of them may change how the top of the file is read. */
    SETTLING_ROWS = 32,
    TOP_BYTES = 256 << 10,
    LEAST_SIGNATURE = 8, /* fewer bytes may not tell UTF-16 from binary */
    MOST_READINGS = 8,
};

void growth_end(struct growth *growth)
{
    input_end(&growth->ahead);
    table_release(growth->known);
    *growth = (struct growth){.request = growth->request, .stamp = growth->stamp, .has_more = true};
}

static int checksum_ends(const struct growth *growth, uint64_t size, uint64_t *checksum,
                         struct error *err)
{
    char bytes[2 * SEAL_BYTES];
    size_t head = MIN(size, SEAL_BYTES), tail = MIN(size - head, SEAL_BYTES);
    int rc = input_read_file(growth->request.input, 0, head, bytes, err);
    if (!rc)
        rc = input_read_file(growth->request.input, size - tail, tail, bytes + head, err);
    *checksum = rc ? 0 : block_checksum(bytes, head + tail);
    return rc;
}

static int put_seal(struct growth *growth, struct error *err)
{
    growth->sealed = input_is_sequential(&growth->ahead) ? growth->ahead.size : growth->offset;
    return checksum_ends(growth, growth->sealed, &growth->seal, err);
}

static int check_seal(const struct growth *growth, struct error *err)
{
    uint64_t seal;
    int rc = growth->sealed ? checksum_ends(growth, growth->sealed, &seal, err) : 0;
    return !rc && growth->sealed && seal != growth->seal ? fail_changed(err) : rc;
}

/* The rows are checked ahead of being read, and a packed file cannot go back; so each has an input.
 */
static int begin_inputs(struct growth *growth, const struct coding *coding, struct error *err)
{
    struct input *behind = growth->request.input;
    input_end(&growth->ahead);
    behind->may_grow = true;
    growth->ahead = (struct input){behind->fd, behind->metrics, behind->memory, .may_grow = true,
                                   .overflow = behind->overflow};
    int rc = input_begin(&growth->ahead, growth->stamp.size, coding, err);
    return rc ? rc : input_begin(behind, growth->stamp.size, coding, err);
}

/* With no blocks. */
static struct table *copy_table(const struct table *from)
{
    struct table *table = table_new(&(struct digest){0});
    if (!table)
        return NULL;
    struct arena *arena = &table->arena;
    size_t fields = from->layout.form.dialect.fields;
    table->facts.coding = from->facts.coding;
    table->facts.has_utf8 = from->facts.has_utf8;
    table->facts.footer.lines = from->facts.footer.lines;

    table->clues = (void *)arena_copy(arena, from->clues, fields * sizeof *from->clues);
    table->spellings = (void *)arena_copy(arena, from->spellings, fields * sizeof *from->spellings);
    if (table->clues && table->spellings && table_copy_layout(table, &from->layout))
        return table;
    table_release(table);
    return NULL;
}

static void pass_blocks(struct growth *growth, const struct block *blocks, uint64_t count)
{
    for (const struct block *block = blocks; count--; block++) {
        growth->offset = block->offset + block->len;
        growth->lines += block->lines;
        growth->rows += block->size;
    }
}

int growth_adopt(struct growth *growth, const struct table *table, uint64_t *blocks,
                 struct error *err)
{
    *blocks = table->facts.block_count - table->facts.has_tail;
    if (*blocks == 0 || table->facts.guess_is_weak)
        return *blocks = 0, 0;
    if (!(growth->known = copy_table(table)))
        return fail_memory(err);
    growth->stamp = table->facts.stamp;
    growth->has_more = growth->knows_footer = true;
    growth->footer = table->facts.footer;
    growth->lines = table->layout.form.lines_before_rows;
    pass_blocks(growth, table->blocks, *blocks);
    int rc = begin_inputs(growth, &table->facts.coding, err);
    return rc ? rc : put_seal(growth, err);
}

int growth_look(struct growth *growth, struct error *err)
{
    struct input *input = growth->request.input;
    int rc = input_stamp(input, &growth->stamp, err);
    if (!rc && growth->stamp.size < growth->sealed)
        growth_end(growth);
    growth->has_more = true;
    growth->ahead.fd = input->fd;
    growth->ahead.size = input->size = growth->stamp.size;
    return rc;
}

/* Stops the input after the last line end, since half a line could be read in any way. */
static int stop_at_whole_lines(struct input *input, struct arena *arena, bool *has_line,
                               bool *in_quotes, struct error *err)
{
    char *top = arena_alloc(arena, TOP_BYTES);
    if (!top)
        return fail_memory(err);
    size_t len;
    input->end = 0;
    int rc = input_read(input, 0, TOP_BYTES, top, &len, err);
    if (rc || (*has_line = len == TOP_BYTES))
        return rc;
    len -= len && top[len - 1] == '\r'; /* its LF may follow */
    while (len && top[len - 1] != '\n' && top[len - 1] != '\r')
        len--;
    for (size_t at = 0; at < len; at++)
        *in_quotes ^= top[at] == '"';
    *has_line = (input->end = len) > 0;
    return 0;
}

/* Leaves the layout without fields if there is no whole header yet. */
static int detect(struct growth *growth, bool is_last, struct job *job, struct table *found,
                  struct error *err)
{
    const struct table_request *request = &growth->request;
    struct coding *coding = &found->facts.coding;
    bool has_line = is_last, in_quotes = false;
    int rc = 0;
    if (growth->known) {
        found->facts = growth->known->facts;
    } else {
        if (!(rc = begin_inputs(growth, coding, err)))
            rc = coding_detect(&growth->ahead, growth->stamp.size, request->file,
                               &request->spec->read, coding, err);
        if (rc || (rc = begin_inputs(growth, coding, err)))
            return rc == EIO && growth->stamp.size < LEAST_SIGNATURE ? 0 : rc;
    }
    growth->ahead.end = 0;
    if (!is_last)
        rc = stop_at_whole_lines(&growth->ahead, &found->arena, &has_line, &in_quotes, err);
    if (!rc && has_line)
        rc = layout_detect(&growth->ahead, request->path, request->spec,
                           growth->known ? &growth->known->layout.form.lessons
                                         : &(struct lessons){0},
                           job, &found->arena, &found->layout, err);
    if (rc)
        found->layout.form.dialect.fields = 0;
    return rc == EIO && in_quotes ? 0 : rc;
}

bool growth_mark(const struct growth *growth, struct growth_mark *mark)
{
    const struct table *known = growth->known;
    size_t fields = known ? known->layout.form.dialect.fields : 0;
    if (!known || fields > MARKED_FIELDS || growth->rows < SETTLING_ROWS || growth->footer.end ||
        input_is_sequential(&growth->ahead))
        return false;
    *mark = (struct growth_mark){growth->offset, growth->lines, growth->rows, known->facts.coding,
                                 .has_utf8 = known->facts.has_utf8};
    memcpy(&mark->form, &known->layout.form, sizeof mark->form);
    memcpy(mark->clues, known->clues, fields * sizeof *known->clues);
    memcpy(mark->spellings, known->spellings, fields * sizeof *known->spellings);
    return true;
}

int growth_resume(struct growth *growth, const struct growth_mark *mark, struct job *job,
                  struct error *err)
{
    const struct table_request *request = &growth->request;
    struct table found = {.facts = {.coding = mark->coding, .has_utf8 = mark->has_utf8},
                          .clues = (clues *)mark->clues,
                          .spellings = (uint32_t *)mark->spellings};
    int rc = begin_inputs(growth, &mark->coding, err);
    if (!rc)
        rc = layout_detect(&growth->ahead, request->path, request->spec, &mark->form.lessons, job,
                           &found.arena, &found.layout, err);
    if (!rc && found.layout.form.dialect.fields <= MARKED_FIELDS &&
        !(growth->known = copy_table(&found)))
        rc = fail_memory(err);
    arena_free(&found.arena);
    growth->offset = mark->offset;
    growth->lines = mark->lines;
    growth->rows = mark->rows;
    growth->knows_footer = true;
    return rc;
}

bool growth_reads_as(const struct growth *growth, const struct growth_mark *mark)
{
    const struct table *known = growth->known;
    return known && memcmp(&known->facts.coding, &mark->coding, sizeof mark->coding) == 0 &&
           form_equal(&known->layout.form, &mark->form) &&
           memcmp(known->spellings, mark->spellings,
                  mark->form.dialect.fields * sizeof *mark->spellings) == 0;
}

static bool same_header(const struct layout *a, const struct layout *b)
{
    bool same = a->form.rows_start == b->form.rows_start &&
                a->form.dialect.fields == b->form.dialect.fields &&
                a->form.dialect.is_lines == b->form.dialect.is_lines;
    for (uint32_t field = 0; same && field < a->form.dialect.fields; field++)
        same = strcmp(a->headings[field], b->headings[field]) == 0;
    return same;
}

static int take_layout(struct growth *growth, struct table *found, struct error *err)
{
    if (growth->rows) {
        if (!same_header(&growth->known->layout, &found->layout))
            return fail(err, EIO,
                        "with more rows, the top of the file reads differently; open it again, or "
                        "settle it with `read`");
        growth->known->layout.form = found->layout.form;
        return 0;
    }
    if (table_assume_spellings(found, &growth->request.spec->read, err))
        return err->code;
    table_release(growth->known);
    growth->offset = found->layout.form.rows_start;
    growth->lines = found->layout.form.lines_before_rows;
    return (growth->known = copy_table(found)) ? 0 : fail_memory(err);
}

static int settle_layout(struct growth *growth, bool is_last, struct job *job, bool *is_ready,
                         struct error *err)
{
    if ((*is_ready = growth->rows >= SETTLING_ROWS ||
                     (growth->rows && growth->known->layout.form.is_exact)))
        return 0;
    struct table found = {.references = 1};
    int rc = detect(growth, is_last, job, &found, err);
    if (!rc && (*is_ready = found.layout.form.dialect.fields > 0))
        rc = take_layout(growth, &found, err);
    arena_free(&found.arena);
    return rc;
}

static int learn(struct growth *growth, const struct table *table, int rc, struct error *err)
{
    struct table *known = growth->known;
    size_t fields = known->layout.form.dialect.fields;
    if (rc == WRONG_GUESS) {
        coding_guess_again(&known->facts.coding);
        return begin_inputs(growth, &known->facts.coding, err);
    }
    memcpy(known->spellings, table->spellings, fields * sizeof *known->spellings);
    memcpy(known->clues, table->clues, fields * sizeof *known->clues);
    known->facts.has_utf8 = table->facts.has_utf8;
    return 0;
}

/* The rows so far have been given, so only the way to divide those to come can change. */
static bool learn_layout(struct growth *growth, const struct table *table)
{
    struct form *form = &growth->known->layout.form;
    struct lessons lessons = form->lessons;
    if (!table->facts.fault.code ||
        !layout_learn(&table->layout, table->facts.fault_hint, table->facts.fault_reach,
                      &lessons) ||
        lessons.least_fields != form->lessons.least_fields)
        return false;
    form->lessons = lessons;
    form->dialect.has_backslashes |= lessons.has_backslashes;
    form->dialect.is_unquoted |= lessons.is_unquoted;
    if (lessons.is_one_column)
        form->dialect.separator = NO_DELIMITER;
    return true;
}

/* The rows to come get a field for each key that they bring. */
static int learn_keys(struct growth *growth, struct job *job, struct error *err)
{
    struct table *known = growth->known;
    const size_t fields = known->layout.form.dialect.fields;
    const clues *old_clues = known->clues;
    const uint32_t *old_spellings = known->spellings;
    int rc =
        json_extend_layout(&growth->ahead, growth->offset, job, &known->arena, &known->layout, err);
    if (rc || (rc = table_assume_spellings(known, &growth->request.spec->read, err))) {
        known->layout.form.dialect.fields = (uint32_t)fields;
        known->clues = (clues *)old_clues;
        known->spellings = (uint32_t *)old_spellings;
        return rc;
    }
    memcpy(known->clues, old_clues, fields * sizeof *old_clues);
    memcpy(known->spellings, old_spellings, fields * sizeof *old_spellings);
    return 0;
}

/* A report that is there at the start reads as it does without `follow`. What comes later is rows,
 * since no line of a growing file is known to be the last. */
static int pass_footer(struct growth *growth, struct job *job, struct error *err)
{
    const struct read_settings *read = &growth->request.spec->read;
    if (read->footer.lines)
        return fail(err, EINVAL, "follow cannot go with `footer`, which needs the last line first");
    int rc = 0;
    if (!growth->knows_footer) {
        growth->ahead.end = 0;
        rc =
            footer_find(&growth->ahead, 0, &growth->known->layout, read, job, &growth->footer, err);
        growth->known->facts.footer.lines = growth->footer.lines;
        growth->knows_footer = !rc;
    }
    if (growth->footer.end && growth->offset >= growth->footer.start &&
        growth->offset < growth->footer.end) {
        growth->offset = growth->footer.end;
        growth->lines += growth->footer.lines;
    }
    return rc;
}

/* The rows within the next `len` bytes. */
static int read_stretch(struct growth *growth, uint64_t len, bool takes_tail, struct job *job,
                        struct table **read, struct error *err)
{
    struct table_request request = growth->request;
    request.input = &growth->ahead;
    const struct stretch stretch = {growth->offset, growth->lines, takes_tail};
    for (int readings = 0; readings < MOST_READINGS; readings++) {
        struct table *table = copy_table(growth->known);
        if (!table)
            return fail_memory(err);
        bool meets_footer = growth->footer.end && growth->offset < growth->footer.end;
        growth->ahead.end =
            MIN(growth->offset + len, meets_footer ? growth->footer.start : UINT64_MAX);
        if (takes_tail)
            growth->ahead.has_ended = growth->request.input->has_ended = true;
        int rc = reading_run(
            &(struct index_reading){&request, job, .table = table, .stretch = &stretch}, err);
        bool is_ready, is_guess = rc == WRONG_GUESS;
        const bool has_new_key =
            !rc && table->facts.fault.code && table->facts.fault_hint == HINT_NEW_KEY;
        if (has_new_key || (!rc && learn_layout(growth, table))) {
            table_release(table);
            if (has_new_key && (rc = learn_keys(growth, job, err)))
                return rc;
            continue;
        }
        if (!rc) {
            *read = table;
            return learn(growth, table, rc, err);
        }
        if (is_guess || rc == WRONG_SPELLING)
            rc = learn(growth, table, rc, err);
        table_release(table);
        if (rc || (is_guess && (rc = settle_layout(growth, takes_tail, job, &is_ready, err))))
            return rc;
    }
    return fail_changed(err);
}

/* A fault stops a whole block. So the stretch is narrowed until it has only rows before that. */
static int read_before_fault(struct growth *growth, struct job *job, struct table **table,
                             struct error *err)
{
    struct error fault = (*table)->facts.fault;
    for (uint64_t empty = 0, faulty = STEP_BYTES; faulty - empty > 1;) {
        uint64_t len = empty + (faulty - empty) / 2;
        table_release(*table);
        *table = NULL;
        int rc = read_stretch(growth, len, false, job, table, err);
        if (rc || (*table)->facts.block_count)
            return rc;
        *((*table)->facts.fault.code ? &faulty : &empty) = len;
    }
    return (*err = fault).code;
}

static int read_rows(struct growth *growth, bool is_last, struct job *job, struct table **table,
                     struct error *err)
{
    bool is_ready;
    int rc = settle_layout(growth, false, job, &is_ready, err);
    if (!rc && !is_ready && is_last)
        rc = settle_layout(growth, true, job, &is_ready, err);
    if (rc || !is_ready || (rc = pass_footer(growth, job, err)) ||
        (rc = read_stretch(growth, STEP_BYTES, false, job, table, err)))
        return rc;
    if ((*table)->facts.block_count == 0 && (*table)->facts.fault.code)
        return read_before_fault(growth, job, table, err);
    if ((*table)->facts.block_count || !is_last)
        return 0;
    table_release(*table);
    *table = NULL;
    rc = read_stretch(growth, STEP_BYTES, true, job, table, err);
    return rc || !(*table)->facts.fault.code ? rc : (*err = (*table)->facts.fault).code;
}

int growth_step(struct growth *growth, bool is_last, struct job *job, struct table **table,
                struct error *err)
{
    *table = NULL;
    if (!growth->has_more)
        return 0;
    int rc = read_rows(growth, is_last, job, table, err);
    struct error change;
    int seal_rc = check_seal(growth, &change);
    if (seal_rc)
        rc = (*err = change).code;
    const struct table_facts *facts = !rc && *table ? &(*table)->facts : NULL;
    if (facts) {
        pass_blocks(growth, (*table)->blocks, facts->block_count);
        rc = seal_rc = put_seal(growth, err);
    }
    bool has_rest = input_is_sequential(&growth->ahead) || growth->offset < growth->stamp.size;
    growth->has_more = facts && facts->block_count && !facts->has_tail && has_rest;
    if (rc) {
        table_release(*table);
        *table = NULL;
    }
    if (seal_rc)
        growth_end(growth);
    return rc;
}
