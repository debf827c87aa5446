#include "policy/consent_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/moment.h"
#include "base/util.h"
#include "index/growth.h"
#include "index/raw.h"

enum { SUBJECT, PURPOSE, OPTIONAL, UNTIL, COLUMNS };
static const char *const HEADINGS[COLUMNS] = {"subject", "purpose", "optional", "until"};

struct consent_file {
    struct input input;
    struct growth growth;
    struct job *job;
    consent_taker *take;
    void *context;
    uint64_t offset, lines; /* after the blocks so far; 0 before the header is known */
};

static void read_until(struct cell cell, struct consent_record *record)
{
    struct moment moment;
    if (text_trim(cell_text(cell)).len == 0)
        record->until = NEVER_LAPSES;
    else if (moment_read(cell, &moment) == READOUT_OK && !moment.is_clock && !moment.has_short_year)
        record->until = (uint32_t)MAX(MIN(moment.seconds, NEVER_LAPSES), 0);
    else
        record->fault = "'until' is not a date or time, such as 2030-01-31";
}

/* A short row may have lost its `until`. */
static int make_record(const struct raw_block *block, uint32_t row, struct cell *const *cells,
                       bool is_unfinished, struct consent_record *record, struct error *err)
{
    record->subject = text_trim(cell_text(cells[SUBJECT][row]));
    record->purpose = text_trim(cell_text(cells[PURPOSE][row]));
    record->optional = cell_text(cells[OPTIONAL][row]);
    if ((record->is_unfinished = is_unfinished))
        return 0;
    if (grid_width(&block->grid, row) < block->table->fields)
        return fail(err, EIO, "line %llu: a record has fewer fields than the header",
                    (unsigned long long)consent_record_line(record));
    read_until(cells[UNTIL][row], record);
    return 0;
}

static int read_block(struct consent_file *file, const struct raw_table *raw,
                      const struct block *place, bool is_tail, struct arena *arena,
                      struct error *err)
{
    struct raw_block block = {.batch = {.job = file->job, .arena = arena}};
    struct text text;
    uint32_t line;
    int rc = block_read(place, &file->input, arena, &text, err);
    if (rc || (rc = input_to_utf8(&file->input, arena, &text, err)) ||
        (rc = raw_split(&block, raw, text, 0, &line, err)))
        return rc;
    struct cell *cells[COLUMNS];
    for (size_t c = 0; c < COLUMNS; c++) {
        const struct field *field = schema_find(&raw->sources.columns, text_of(HEADINGS[c]));
        const struct column *column;
        if ((rc = batch_column(&block.batch, field->slot, &column, err)))
            return rc;
        cells[c] = column->cells;
    }
    struct consent_record *records = ARENA_NEW(arena, struct consent_record, block.batch.count);
    if (!records)
        return fail_memory(err);
    for (uint32_t i = 0; !rc && i < block.batch.count; i++) {
        records[i] = (struct consent_record){
            .grid = &block.grid, .row = block.batch.rows[i], .lines_before = file->lines};
        rc = make_record(&block, records[i].row, cells, is_tail && text.data[text.len - 1] != '\r',
                         &records[i], err);
    }
    return rc ? rc : file->take(file->context, records, block.batch.count, arena, err);
}

static int check_header(const struct raw_table *raw, struct error *err)
{
    for (size_t c = 0; c < COLUMNS; c++) {
        uint32_t found = 0;
        for (uint32_t i = 0; i < raw->sources.columns.count; i++)
            found += headings_name_means(layout_headings(raw->layout),
                                         &raw->sources.columns.fields[i], text_of(HEADINGS[c]));
        if (found != 1)
            return fail(err, EIO, "line 1: the header needs one column '%s'", HEADINGS[c]);
    }
    return 0;
}

static int read_table(struct consent_file *file, const struct table *table, struct error *err)
{
    struct arena arena = {0}, scratch = job_scratch(file->job);
    struct raw_table raw;
    int rc = raw_table_bind(&raw, &arena, table, file->growth.request.spec, NULL, err);
    if (!rc)
        rc = check_header(&raw, err);
    if (!file->offset) {
        file->offset = table->layout.form.rows_start;
        file->lines = table->layout.form.lines_before_rows;
    }
    for (uint64_t i = 0, count = table->facts.block_count; !rc && i < count; i++) {
        const struct block *block = &table->blocks[i];
        rc = block->offset == file->offset ? job_yield(file->job, err) : fail_changed(err);
        if (!rc)
            rc = read_block(file, &raw, block, table->facts.has_tail && i + 1 == count, &scratch,
                            err);
        file->offset += block->len;
        file->lines += block->lines;
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    arena_free(&arena);
    return rc;
}

static int read_all(struct consent_file *file, struct stamp *stamp, struct error *err)
{
    int rc = input_settled_stamp(&file->input, stamp, err);
    if (!rc)
        rc = growth_look(&file->growth, err);
    for (struct table *table;
         !rc && !(rc = growth_step(&file->growth, true, file->job, &table, err)) && table;) {
        rc = read_table(file, table, err);
        table_release(table);
    }
    return !rc && !file->offset ? fail(err, EIO, "line 1: there is no header") : rc;
}

int consent_file_read(const char *path, struct job *job, struct stamp *stamp, consent_taker *take,
                      void *context, struct error *err)
{
    /* A line that was skipped by a guess could be a withdrawal. */
    static const struct table_spec PLAIN = {
        .read = {.comment = "", .skip_after.is_set = true, .footer.is_set = true}};
    struct consent_file file = {.job = job, .take = take, .context = context};
    file.input = (struct input){open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
                                job->metrics, .size = 0};
    if (file.input.fd < 0) {
        error_set_system(err, "cannot open it");
        return error_code(err->code = EIO);
    }
    /* Not by its own name: in a packed file that is cut short, withdrawals would be missed. */
    file.growth.request = (struct table_request){
        .path = "consents.csv", .file = "consents.csv", .input = &file.input, .spec = &PLAIN};
    int rc = read_all(&file, stamp, err);
    growth_end(&file.growth);
    input_end(&file.input);
    close(file.input.fd);
    return rc;
}

uint64_t consent_record_line(const struct consent_record *record)
{
    return record->lines_before + grid_line(record->grid, record->row) + 1;
}

/* Names are parted by spaces; one that has a space is in single quotes. */
uint64_t consent_record_optional(const struct consent_record *record,
                                 const struct column_names *names)
{
    uint64_t bits = 0;
    for (struct text rest = record->optional; (rest = text_trim(rest)).len;) {
        bool is_quoted = *rest.data == '\'';
        const char *start = rest.data + is_quoted, *end = rest.data + rest.len;
        const char *stop = memchr(start, is_quoted ? '\'' : ' ', (size_t)(end - start));
        struct text word = {start, (size_t)((stop ? stop : end) - start)};
        for (size_t i = 0; i < names->count; i++)
            bits |= (uint64_t)text_same_name(word, text_of(names->items[i])) << i;
        rest = stop ? (struct text){stop + 1, (size_t)(end - stop - 1)} : (struct text){end, 0};
    }
    return bits;
}
