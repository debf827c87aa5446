/* A record is the row's label, if there are labels, and then for each cell: its length and flags,
 * its label likewise, and its text. A fault's text is its code and its message. The length and
 * flags share a word, unless either is too large for that; then they follow it in a word each. */
#include "filters/record.h"

enum { FLAG_BITS = 8, LONG_CELL = UINT32_MAX >> FLAG_BITS };
enum { CLASH = 0x80 }; /* beside a fault's code */

static bool has_long_head(struct cell cell)
{
    return cell.len >= LONG_CELL || cell.flags >> FLAG_BITS;
}

static size_t stored_len(struct cell cell)
{
    return cell.flags & CELL_FAULT ? 1 + strlen(((const struct fault *)cell.text)->message) + 1
                                   : cell.len;
}

static char *put_word(char *out, uint32_t word)
{
    return mempcpy(out, &word, sizeof word);
}

static uint32_t take_word(const char **at)
{
    uint32_t word;
    memcpy(&word, *at, sizeof word);
    *at += sizeof word;
    return word;
}

int record_shape_carry(struct record_shape *shape, struct pipeline *input,
                       const struct pipeline *output, struct error *err)
{
    uint32_t *slots = ARENA_NEW(input->arena, uint32_t, input->slots);
    *shape = (struct record_shape){.slots = slots, .has_labels = input->labels != NULL};
    for (uint32_t slot = 0; slots && slot < input->slots; slot++) {
        if (output->used[slot]) {
            input->used[slot] = true;
            slots[shape->count++] = slot;
        }
    }
    return slots ? 0 : fail_memory(err);
}

size_t record_size(const struct record_shape *shape, const struct cell *cells)
{
    size_t words = shape->has_labels ? 1 + 2 * (size_t)shape->count : shape->count, bytes = 0;
    for (uint32_t c = 0; c < shape->count; c++) {
        bytes += stored_len(cells[c]);
        words += has_long_head(cells[c]) ? 2 : 0;
    }
    return words * sizeof(uint32_t) + bytes;
}

char *record_put(const struct record_shape *shape, const struct cell *cells, const label_id *labels,
                 label_id row_label, char *out)
{
    if (shape->has_labels)
        out = put_word(out, row_label);
    for (uint32_t c = 0; c < shape->count; c++) {
        uint32_t len = (uint32_t)stored_len(cells[c]);
        if (has_long_head(cells[c]))
            out = put_word(put_word(put_word(out, UINT32_MAX), len), cells[c].flags);
        else
            out = put_word(out, len << FLAG_BITS | cells[c].flags);
        if (shape->has_labels)
            out = put_word(out, labels[c]);
        if (cells[c].flags & CELL_FAULT) {
            const struct fault *fault = (const void *)cells[c].text;
            *out = (char)(fault->code | (fault->is_clash ? CLASH : 0));
            memcpy(out + 1, fault->message, len - 1);
        } else {
            text_copy_padded(out, cell_text(cells[c]));
        }
        out += len;
    }
    return out;
}

const char *record_get(const struct record_shape *shape, const char *record, struct arena *arena,
                       struct cell *cells, label_id *labels, label_id *row_label)
{
    if (shape->has_labels)
        *row_label = take_word(&record);
    for (uint32_t c = 0; c < shape->count; c++) {
        uint32_t head = take_word(&record), len = head >> FLAG_BITS;
        uint32_t flags = head & ((1 << FLAG_BITS) - 1);
        if (len == LONG_CELL) {
            len = take_word(&record);
            flags = take_word(&record);
        }
        if (shape->has_labels)
            labels[c] = take_word(&record);
        cells[c] = (struct cell){record, len, flags};
        if (flags & CELL_FAULT) {
            struct fault *fault = ARENA_NEW(arena, struct fault, 1);
            if (!fault)
                return NULL;
            *fault = (struct fault){(uint8_t)*record & ~CLASH, record + 1,
                                    .is_clash = (uint8_t)*record & CLASH};
            cells[c] = cell_of_fault(fault);
        }
        record += len;
    }
    return record;
}

int records_of_batch(const struct record_shape *shape, const uint32_t *from, struct batch *batch,
                     struct text **made, struct error *err)
{
    struct text *records = *made = arena_alloc(batch->arena, batch->count * sizeof *records);
    const struct column **columns = ARENA_NEW(batch->arena, const struct column *, shape->count);
    struct cell *cells = ARENA_NEW(batch->arena, struct cell, shape->count);
    label_id *labels = ARENA_NEW(batch->arena, label_id, shape->count);
    int rc = records && columns && cells && labels ? 0 : fail_memory(err);
    for (uint32_t c = 0; !rc && c < shape->count; c++)
        rc = batch_column(batch, from[c], &columns[c], err);
    for (uint32_t i = 0; !rc && i < batch->count; i++) {
        uint32_t row = batch->rows[i];
        for (uint32_t c = 0; c < shape->count; c++) {
            cells[c] = columns[c]->cells[row];
            labels[c] = column_label(columns[c], row);
        }
        size_t size = record_size(shape, cells);
        if ((rc = batch_grow(batch, size, err)))
            break;
        char *record = arena_alloc(batch->arena, size);
        if (!record)
            return fail_memory(err);
        record_put(shape, cells, labels, batch_row_label(batch, row), record);
        records[i] = (struct text){record, size};
    }
    return rc;
}

static int make_empty(const struct producer *producer, struct batch *batch, uint32_t slot,
                      struct column *column, struct error *err)
{
    (void)producer, (void)slot, (void)err;
    for (uint32_t i = 0; i < batch->count; i++)
        column->cells[batch->rows[i]] = EMPTY_CELL;
    return 0;
}

const struct producer RECORD_PRODUCER = {make_empty, .may_fault = true};

static int make_room(const struct record_shape *shape, struct batch *batch, struct error *err)
{
    int rc = shape->has_labels ? batch_add_labels(batch, &batch->row_labels, err) : 0;
    for (uint32_t c = 0; !rc && c < shape->count; c++) {
        struct column *column = &batch->columns[shape->slots ? shape->slots[c] : c];
        if (!(column->cells = arena_alloc(batch->arena, batch->size * sizeof(struct cell))))
            return fail_memory(err);
        if (shape->has_labels)
            rc = batch_add_labels(batch, &column->labels, err);
    }
    return rc;
}

int records_fill(const struct record_shape *shape, const char *const *records, uint32_t count,
                 const struct pipeline *pipeline, struct task *task, struct error *err)
{
    struct batch *batch = &task->batch;
    struct cell *cells = ARENA_NEW(batch->arena, struct cell, shape->count);
    label_id *labels = ARENA_NEW(batch->arena, label_id, shape->count), row_label = 0;
    int rc = cells && labels ? pipeline_begin_batch(pipeline, task, count, err) : fail_memory(err);
    if (rc || (rc = make_room(shape, batch, err)))
        return rc;
    for (uint32_t row = 0; row < count; row++) {
        if (row + 8 < count) /* sorted records lie anywhere */
            __builtin_prefetch(records[row + 8]);
        if (!record_get(shape, records[row], batch->arena, cells, labels, &row_label))
            return fail_memory(err);
        for (uint32_t c = 0; c < shape->count; c++) {
            struct column *column = &batch->columns[shape->slots ? shape->slots[c] : c];
            column->cells[row] = cells[c];
            if (shape->has_labels)
                column->labels[row] = labels[c];
        }
        if (shape->has_labels)
            batch->row_labels[row] = row_label;
    }
    return 0;
}
