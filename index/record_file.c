#include "index/record_file.h"

#include <fcntl.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/util.h"
#include "index/raw.h"

struct record_file {
    XXH3_state_t checksum; /* of the blocks so far */
    struct record_reading *reading;
    struct input input;
    struct growth growth;
    uint64_t offset, lines; /* after the blocks so far; 0 before the header is known */
    bool has_tail;
};

/* Not fast. */
static uint64_t records_line(const struct records *records, uint32_t row)
{
    return records->lines_before + grid_line(records->grid, row) + 1;
}

void record_report_add(struct record_report *report, const struct records *records, uint32_t row,
                       const char *cause, bool is_fault)
{
    enum { MOST_LISTED = 20 };
    if ((is_fault ? report->faults++ : report->warnings++) < MOST_LISTED)
        buf_printf(report->lines, "%s:%llu: %s, so it grants nothing\n", report->file,
                   (unsigned long long)records_line(records, row), cause);
}

void record_report_failure(struct record_report *report, const struct error *failure)
{
    const bool has_line = strncmp(failure->message, "line ", strlen("line ")) == 0;
    buf_printf(report->lines, "%s:%s%s\n", report->file,
               has_line ? "" : "1: ", failure->message + (has_line ? strlen("line ") : 0));
    report->faults++;
}

/* A short row may have lost its end date. */
static int check_widths(const struct raw_block *block, const struct records *records,
                        struct error *err)
{
    for (uint32_t i = 0; block->grid.short_rows && i < records->count; i++)
        if (!records->is_unfinished &&
            grid_width(&block->grid, records->rows[i]) < block->table->fields)
            return fail(err, EIO, "line %llu: a record has fewer fields than the header",
                        (unsigned long long)records_line(records, records->rows[i]));
    return 0;
}

static int read_block(struct record_file *file, const struct raw_table *raw,
                      const struct block *place, struct arena *arena, struct error *err)
{
    const struct record_reading *reading = file->reading;
    struct raw_block block = {.batch = {.job = reading->job, .arena = arena}};
    const struct cell **cells = ARENA_NEW(arena, const struct cell *, reading->columns.count);
    struct text text;
    int rc = cells ? block_read(place, &file->input, arena, &text, err) : fail_memory(err);
    if (rc)
        return rc;
    XXH3_64bits_update(&file->checksum, text.data, text.len);
    if ((rc = input_to_utf8(&file->input, arena, &text, err)) ||
        (rc = raw_split(&block, raw, text, 0, &(uint32_t){0}, err)))
        return rc;
    for (size_t c = 0; c < reading->columns.count; c++) {
        const struct field *field =
            schema_find(&raw->sources.columns, text_of(reading->columns.items[c]));
        const struct column *column;
        if ((rc = batch_column(&block.batch, field->slot, &column, err)))
            return rc;
        cells[c] = column->cells;
    }
    const struct records records = {cells,
                                    block.batch.rows,
                                    block.batch.count,
                                    file->has_tail && text.data[text.len - 1] != '\r',
                                    &block.grid,
                                    file->lines};
    rc = check_widths(&block, &records, err);
    return rc ? rc : reading->take(reading->context, &records, arena, err);
}

static int check_header(const struct raw_table *raw, struct column_names columns, struct error *err)
{
    for (size_t c = 0; c < columns.count; c++) {
        struct text name = text_of(columns.items[c]);
        uint32_t found = 0;
        for (uint32_t i = 0; i < raw->sources.columns.count; i++)
            found += headings_name_means(layout_headings(raw->layout),
                                         &raw->sources.columns.fields[i], name);
        if (found != 1)
            return fail(err, EIO, "line 1: the header needs one column '%s'",
                        text_shown(name).string);
    }
    return 0;
}

static int read_table(struct record_file *file, const struct table *table, struct error *err)
{
    struct job *job = file->reading->job;
    struct arena arena = {0}, scratch = job_scratch(job);
    struct raw_table raw;
    int rc = raw_table_bind(&raw, &arena, table, file->growth.request.spec, NULL, err);
    if (!rc)
        rc = check_header(&raw, file->reading->columns, err);
    if (!file->offset) {
        file->offset = table->layout.form.rows_start;
        file->lines = table->layout.form.lines_before_rows;
    }
    for (uint64_t i = 0, count = table->facts.block_count; !rc && i < count; i++) {
        const struct block *block = &table->blocks[i];
        file->has_tail = table->facts.has_tail && i + 1 == count;
        rc = block->offset == file->offset ? job_yield(job, err) : fail_changed(err);
        if (!rc)
            rc = read_block(file, &raw, block, &scratch, err);
        file->offset += block->len;
        file->lines += block->lines;
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    arena_free(&arena);
    return rc;
}

static int fail_stale(struct error *err)
{
    return fail(err, BOOKMARK_IS_STALE, "the file has not only grown");
}

static int resume(struct record_file *file, struct error *err)
{
    const struct bookmark *bookmark = &file->reading->bookmark;
    if (!range_stands(&bookmark->rows, &file->input))
        return fail_stale(err);
    file->offset = bookmark->mark.offset;
    file->lines = bookmark->mark.lines;
    int rc = growth_resume(&file->growth, &bookmark->mark, file->reading->job, err);
    return rc == EIO || (!rc && !growth_reads_as(&file->growth, &bookmark->mark)) ? fail_stale(err)
                                                                                  : rc;
}

static void leave_bookmark(struct record_file *file)
{
    struct bookmark *bookmark = &file->reading->bookmark;
    if (!file->has_tail && growth_mark(&file->growth, &bookmark->mark))
        bookmark->rows = (struct checked_range){bookmark->mark.form.rows_start, file->offset,
                                                XXH3_64bits_digest(&file->checksum)};
}

static int read_all(struct record_file *file, struct error *err)
{
    struct record_reading *reading = file->reading;
    const bool resumes = reading->bookmark.rows.end;
    int rc = input_settled_stamp(&file->input, &reading->stamp, err);
    if (!rc && !(rc = growth_look(&file->growth, err)) && resumes)
        rc = resume(file, err);
    for (struct table *table;
         !rc && !(rc = growth_step(&file->growth, true, reading->job, &table, err)) && table;) {
        rc = read_table(file, table, err);
        table_release(table);
    }
    if (rc || !file->offset)
        return rc ? rc : fail(err, EIO, "line 1: there is no header");
    if (resumes)
        return growth_reads_as(&file->growth, &reading->bookmark.mark) ? 0 : fail_stale(err);
    leave_bookmark(file);
    return 0;
}

int records_read(struct record_reading *reading, struct error *err)
{
    /* A line that was skipped by a guess could be a withdrawal. */
    static const struct table_spec PLAIN = {
        .read = {.comment = "", .skip_after.is_set = true, .footer.is_set = true}};
    struct record_file file = {.reading = reading};
    XXH3_64bits_reset(&file.checksum);
    file.input = (struct input){open(reading->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
                                reading->job->metrics, .size = 0};
    if (file.input.fd < 0) {
        error_set_system(err, "cannot open it");
        return error_code(err->code = EIO);
    }
    /* Not by its own name: in a packed file that is cut short, withdrawals would be missed. */
    file.growth.request = (struct table_request){
        .path = "records.csv", .file = "records.csv", .input = &file.input, .spec = &PLAIN};
    int rc = read_all(&file, err);
    growth_end(&file.growth);
    input_end(&file.input);
    close(file.input.fd);
    return rc;
}
