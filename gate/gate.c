#include "gate/gate.h"

#include <assert.h>
#include <endian.h>
#include <inttypes.h>

#include "base/util.h"
#include "labels/label.h"

/* A bit for each row, or NULL if the index cannot tell. */
static uint64_t *judge_by_index(const struct passage *passage, uint32_t source)
{
    const struct batch *raw = passage->raw;
    uint64_t *bits = raw->size == passage->visibility.block->size
                         ? arena_alloc(raw->arena, (raw->size + 63) / 64 * sizeof *bits)
                         : NULL;
    return bits && visibility_judge_rows(&passage->visibility, source, bits) ? bits : NULL;
}

static uint8_t *bytes_of_bits(const uint64_t *bits, const struct batch *raw)
{
    uint8_t *bytes = bits ? arena_alloc(raw->arena, raw->size + 8) : NULL;
    for (uint32_t row = 0; bytes && row < raw->size; row += 8) {
        uint64_t spread =
            (bits[row / 64] >> row % 64 & 0xFF) * 0x0101010101010101U & 0x8040201008040201U;
        uint64_t ones = htole64((spread + 0x7F7F7F7F7F7F7F7FU) >> 7 & 0x0101010101010101U);
        memcpy(bytes + row, &ones, sizeof ones);
    }
    return bytes;
}

static void keep_rows_by_bits(struct batch *raw, const uint64_t *bits)
{
    uint32_t kept = 0, *rows = raw->rows;
    if (raw->count < raw->size) {
        for (uint32_t i = 0; i < raw->count; i++) {
            uint32_t row = rows[kept] = rows[i];
            kept += bits[row / 64] >> row % 64 & 1;
        }
    } else {
        for (uint32_t base = 0; base < raw->size; base += 64)
            for (uint64_t word = bits[base / 64] & UINT64_MAX >> (64 - MIN(raw->size - base, 64));
                 word; word &= word - 1)
                rows[kept++] = base + (uint32_t)__builtin_ctzll(word);
    }
    raw->count = kept;
}

/* A policy may have thousands of rules. So only the first few verdicts on a block are kept for the
 * next column, and the rest take turns in one array. */
static uint8_t *room_for_verdicts(struct passage *passage, uint32_t number)
{
    enum { MOST_KEPT_BYTES = 512 << 10 };
    const struct batch *raw = passage->raw;
    size_t size = 2 * (size_t)raw->size;
    if (!passage->scan->sources->list[number].on_row && passage->kept_bytes < MOST_KEPT_BYTES) {
        passage->kept_bytes += size;
        return passage->shows[number] = arena_alloc(raw->arena, size);
    }
    return passage->spare ? passage->spare : (passage->spare = arena_alloc(raw->arena, size));
}

static int judge_by_rule(struct passage *passage, uint32_t number, uint8_t *shows,
                         struct error *err)
{
    const struct label_source *source = &passage->scan->sources->list[number];
    const struct template_judge *judge = passage->scan->judges[number];
    const struct cell *values[MOST_TEMPLATE_NAMES];
    struct batch *raw = passage->raw;
    int rc = label_source_verdicts(source, raw, shows, err);
    for (uint32_t i = 0, count = rc ? 0 : raw->count, *rows = raw->rows; i < count; i++)
        shows[rows[i]] = shows[rows[i]] != RULE_APPLIES;
    if (!rc && judge && !(rc = label_source_values(source, raw, values, err)))
        template_judge_rows(judge, values, raw->rows, raw->count, shows);
    return rc;
}

static int judge_by_cells(struct passage *passage, uint32_t number, uint8_t *shows,
                          struct error *err)
{
    const struct label_source *source = &passage->scan->sources->list[number];
    struct batch *raw = passage->raw;
    const struct column *labels;
    if (source->label)
        return judge_by_rule(passage, number, shows, err);
    int rc = batch_column(raw, source->field, &labels, err);
    if (!rc)
        labels_judge_column(labels->cells, raw->rows, raw->count, passage->scan->context.auths,
                            shows);
    return rc;
}

int gate_judge(struct passage *passage, uint32_t number, const uint8_t **shows, struct error *err)
{
    const struct label_source *source = &passage->scan->sources->list[number];
    *shows = NULL;
    if (visibility_is_clear(&passage->visibility, number))
        return 0;
    if (!passage->shows[number] && !source->on_row)
        passage->shows[number] = bytes_of_bits(judge_by_index(passage, number), passage->raw);
    if ((*shows = passage->shows[number]))
        return 0;
    uint8_t *verdicts = room_for_verdicts(passage, number);
    int rc = verdicts ? judge_by_cells(passage, number, verdicts, err) : fail_memory(err);
    if (rc)
        passage->shows[number] = NULL;
    *shows = verdicts;
    return rc;
}

void keep_rows(struct batch *raw, const uint8_t *keep)
{
    uint32_t kept = 0, *rows = raw->rows;
    for (uint32_t i = 0, count = raw->count; i < count; i++) {
        uint32_t row = rows[i];
        rows[kept] = row;
        kept += keep[row];
    }
    raw->count = kept;
}

/* Through the column's mask, if it has one. Where that fails, the cell is empty. */
static int read_cells(struct passage *passage, uint32_t field, const uint32_t *rows, uint32_t count,
                      struct cell *cells, struct error *err)
{
    const struct mask *mask = passage->scan->exposures[field].mask;
    struct batch beneath = *passage->raw;
    struct column raw = {.cells = mask ? arena_alloc(beneath.arena, beneath.size * sizeof *cells)
                                       : cells};
    if (!raw.cells)
        return fail_memory(err);
    int rc = row_group_cells(&passage->group, field, rows, count, raw.cells, err);
    if (!rc && !mask && passage->scan->keeps_literals)
        rc = gate_mark_literals(passage, field, rows, count, cells, err);
    if (rc || !mask)
        return rc;
    beneath.rows = (uint32_t *)rows;
    beneath.count = count;
    beneath.columns = &raw;
    rc = expr_column(mask->expr, &beneath, &(struct column){.cells = cells}, err);
    for (uint32_t i = 0; !rc && i < count; i++)
        if (cell_fault(cells[rows[i]]))
            cells[rows[i]] = EMPTY_CELL;
    return rc;
}

int hide_cells(struct passage *passage, uint32_t field, const uint32_t *rows, uint32_t count,
               struct cell *cells, struct error *err)
{
    const struct field_labels *sources = &passage->scan->sources->fields[field];
    const struct exposure *exposure = &passage->scan->exposures[field];
    if (exposure->is_closed) {
        for (uint32_t i = 0; i < count; i++)
            cells[rows[i]] = EMPTY_CELL;
        return 0;
    }
    int rc = read_cells(passage, field, rows, count, cells, err);
    if (rc)
        return rc;
    for (uint32_t i = 0; exposure->is_optional && i < count; i++)
        if ((passage->optional[rows[i]] & exposure->named_by) != exposure->named_by)
            cells[rows[i]] = EMPTY_CELL;
    for (size_t m = 0; m < sources->source_count; m++) {
        const uint8_t *shows;
        if ((rc = gate_judge(passage, sources->sources[m], &shows, err)))
            return rc;
        for (uint32_t i = 0; shows && i < count; i++) {
            const struct cell *choices[] = {&EMPTY_CELL, &cells[rows[i]]}; /* no branch to miss */
            cells[rows[i]] = *choices[shows[rows[i]]];
        }
    }
    return 0;
}

/* A row of nothing but empty cells would tell that something in it is hidden. */
static int drop_empty_rows(struct passage *passage, struct error *err)
{
    struct batch *raw = passage->raw;
    const struct schema *columns = &passage->scan->facts.schema;
    struct cell *cells = arena_alloc(raw->arena, raw->size * sizeof *cells);
    uint32_t *empty = arena_alloc(raw->arena, raw->count * sizeof *empty);
    uint8_t *keep = arena_alloc(raw->arena, raw->size);
    if (!cells || !empty || !keep)
        return fail_memory(err);
    const uint32_t *rows = raw->rows;
    uint32_t count = raw->count;
    for (uint32_t c = 0; count && c < 2 * columns->count; c++) {
        bool is_second_round = c >= columns->count; /* for the masks, which are slow */
        uint32_t field = columns->fields[is_second_round ? c - columns->count : c].slot;
        const struct exposure *exposure = &passage->scan->exposures[field];
        if (exposure->is_closed || (exposure->mask != NULL) != is_second_round)
            continue;
        int rc = hide_cells(passage, field, rows, count, cells, err);
        if (rc)
            return rc;
        uint32_t still = 0;
        for (uint32_t i = 0; i < count; i++)
            if (cells[rows[i]].len == 0)
                empty[still++] = rows[i];
        rows = empty;
        count = still;
    }
    if (count) {
        memset(keep, 1, raw->size);
        for (uint32_t i = 0; i < count; i++)
            keep[rows[i]] = 0;
        keep_rows(raw, keep);
    }
    return 0;
}

static int keep_consenting(struct passage *passage, struct error *err)
{
    const struct consent_terms *terms = passage->scan->terms;
    struct batch *raw = passage->raw;
    const struct column *subjects;
    if (!(passage->optional = arena_alloc(raw->arena, raw->size * sizeof *passage->optional)))
        return fail_memory(err);
    int rc = batch_column(raw, passage->scan->sources->subject, &subjects, err);
    return rc ? rc
              : consents_filter(terms->consents, terms->now, subjects->cells, raw,
                                passage->optional, err);
}

static int hide_rows(struct passage *passage, struct error *err)
{
    const struct secure_scan *scan = passage->scan;
    const struct label_sources *sources = scan->sources;
    /* With one column, a visible empty cell is a row, and a hidden one is none. */
    bool one_column = sources->columns.count == 1 && !scan->reader->is_keyed;
    if (scan->is_blank)
        passage->raw->count = 0;
    const uint64_t *bits = sources->count && !passage->visibility.all_rows_show
                               ? judge_by_index(passage, WHOLE_ROW)
                               : NULL;
    if (bits)
        keep_rows_by_bits(passage->raw, bits);
    for (uint32_t m = 0; m < sources->count; m++) {
        const uint8_t *shows;
        if (!(sources->list[m].on_row ? !bits : one_column))
            continue;
        int rc = gate_judge(passage, m, &shows, err);
        if (rc)
            return rc;
        if (shows)
            keep_rows(passage->raw, shows);
    }
    int rc = scan->terms && passage->raw->count ? keep_consenting(passage, err) : 0;
    bool may_empty = one_column ? scan->exposures[sources->columns.fields[0].slot].is_optional
                                : scan->rows_may_empty;
    return !rc && may_empty && !visibility_has_full_column(&passage->visibility)
               ? drop_empty_rows(passage, err)
               : rc;
}

static void keep_range(struct batch *raw, uint32_t first, uint32_t count)
{
    for (; raw->count && raw->rows[0] < first; raw->count--)
        raw->rows++;
    while (raw->count && raw->rows[raw->count - 1] - first >= count)
        raw->count--;
}

int secure_fetch(const struct secure_scan *scan, struct ticket ticket, struct arena *arena,
                 struct passage **made, struct error *err)
{
    struct passage *passage = *made = ARENA_NEW(arena, struct passage, 1);
    if (!passage)
        return fail_memory(err);
    passage->scan = scan;
    passage->ticket = ticket;
    passage->arena = arena;
    return row_group_fetch(&passage->group, scan->groups, ticket.number, arena, err);
}

static int open_group(struct passage *passage, struct job *job, struct error *err)
{
    const struct secure_scan *scan = passage->scan;
    uint64_t block = passage->ticket.number;
    if (!(passage->shows = ARENA_NEW(passage->arena, uint8_t *, scan->sources->count)))
        return fail_memory(err);
    gate_visibility(scan, block, &passage->visibility);
    int rc = row_group_open(&passage->group, job, err);
    passage->raw = passage->group.raw;
    return rc;
}

int gate_hides(struct passage *passage, struct job *job, bool *hides, struct error *err)
{
    const struct secure_scan *scan = passage->scan;
    int rc = open_group(passage, job, err);
    *hides = false;
    for (uint32_t m = 0; !rc && m < scan->sources->count; m++) {
        const uint8_t *shows;
        rc = gate_judge(passage, m, &shows, err);
        for (uint32_t i = 0; !rc && shows && i < passage->raw->count; i++)
            *hides |= !shows[passage->raw->rows[i]];
    }
    return rc;
}

/* Notes which rows may be asked for, since callers change the selection itself. */
static int note_selection(struct passage *passage, struct error *err)
{
    const struct batch *raw = passage->raw;
    passage->checked = raw->rows;
    passage->checked_count = raw->count;
    if (raw->count == raw->size)
        return 0;
    uint8_t *is_selected = passage->is_selected = ARENA_NEW(raw->arena, uint8_t, raw->size);
    if (!is_selected)
        return fail_memory(err);
    for (uint32_t i = 0, count = raw->count, *rows = raw->rows; i < count; i++)
        is_selected[rows[i]] = 1;
    return 0;
}

/* A selection only shrinks, so one that has kept its place and length is not looked at again. */
static int check_rows(struct passage *passage, const uint32_t *rows, uint32_t count,
                      struct error *err)
{
    if (!passage->is_selected || (rows == passage->checked && count == passage->checked_count))
        return 0;
    for (uint32_t i = 0; i < count; i++)
        if (rows[i] >= passage->raw->size || !passage->is_selected[rows[i]])
            return fail(err, EIO, "an operator asked for a row that it was not given");
    passage->checked = rows;
    passage->checked_count = count;
    return 0;
}

int secure_select(struct passage *passage, struct batch *batch, struct error *err)
{
    int rc = open_group(passage, batch->job, err);
    if (rc)
        return rc;
    struct batch *raw = passage->raw;
    keep_range(raw, passage->ticket.first, passage->ticket.count);
    if ((rc = hide_rows(passage, err)))
        return rc;
    batch->size = raw->size;
    batch->count = raw->count;
    batch->rows = raw->rows;
    return note_selection(passage, err);
}

int gate_narrow(struct passage *passage, uint32_t *rows, uint32_t count, struct error *err)
{
    if (check_rows(passage, rows, count, err))
        return EIO;
    passage->raw->rows = rows;
    passage->raw->count = count;
    return 0;
}

int gate_column(struct passage *passage, uint32_t field, uint32_t *rows, uint32_t count,
                struct column *column, struct error *err)
{
    int rc = gate_narrow(passage, rows, count, err);
    return rc ? rc : hide_cells(passage, field, rows, count, column->cells, err);
}

bool gate_may_span(const struct passage *passage, uint32_t field)
{
    return visibility_shows_whole(&passage->visibility, field);
}

int gate_span(struct passage *passage, uint32_t field, uint32_t width, char separator,
              const uint32_t *rows, uint32_t count, struct cell **cells, struct error *err)
{
    const struct table_format *format = passage->scan->reader->format;
    const struct batch *source = NULL;
    for (uint32_t i = 0; i < width; i++)
        assert(visibility_shows_whole(&passage->visibility, field + i));
    *cells = NULL;
    int rc = check_rows(passage, rows, count, err);
    if (rc || !format->has_spans ||
        (rc = row_group_source(&passage->group, field, width, &source, err)) || !source ||
        !format->has_spans(source, separator))
        return rc;
    if (!(*cells = arena_alloc(passage->arena, source->size * sizeof **cells)))
        return fail_memory(err);
    format->read_spans(source, field, width, rows, count, *cells);
    return 0;
}

/* A row is known by its file and its place there. */
static int number_subjects(const struct passage *passage, const uint32_t *rows, uint32_t count,
                           struct cell *cells, struct error *err)
{
    const struct table *table = passage->scan->table;
    for (uint32_t i = 0; i < count; i++) {
        const char *id =
            arena_printf(passage->raw->arena, "%" PRIx64 ":%012" PRIx64, table->facts.stamp.inode,
                         table->blocks[passage->ticket.number].offset + rows[i]);
        if (!id)
            return fail_memory(err);
        cells[rows[i]] = (struct cell){id, (uint32_t)strlen(id), 0};
    }
    return 0;
}

int gate_subjects(struct passage *passage, const uint32_t *rows, uint32_t count, struct cell *cells,
                  struct error *err)
{
    const struct secure_scan *scan = passage->scan;
    if (check_rows(passage, rows, count, err))
        return EIO;
    if (spec_subject_column(&scan->entry->spec))
        return row_group_cells(&passage->group, scan->sources->subject, rows, count, cells, err);
    if (scan->entry->spec.subject)
        return number_subjects(passage, rows, count, cells, err);
    for (uint32_t i = 0; i < count; i++)
        cells[rows[i]] = EMPTY_CELL;
    return 0;
}
