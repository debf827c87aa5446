/* Several columns as one key, `(a,b)`, which is the same text only where each of them is. */
#include "base/limits.h"
#include "base/util.h"
#include "filters/join/lookup.h"
#include "filters/stages.h"

struct compound {
    struct producer producer;
    struct schema parts;
    bool is_for_join;
};

static char *put_part(char *out, struct text text)
{
    for (size_t i = 0; i < text.len; i++) {
        *out = '\\';
        out += text.data[i] == ',' || text.data[i] == '\\';
        *out++ = text.data[i];
    }
    return out;
}

static struct cell make_key(const struct compound *compound, const struct batch *batch,
                            uint32_t row, char **room)
{
    char *start = *room, *out = start;
    bool is_null = false;
    for (uint32_t c = 0; c < compound->parts.count; c++) {
        const struct cell cell = batch->columns[compound->parts.fields[c].slot].cells[row];
        if (cell_fault(cell))
            return cell;
        *out++ = c ? ',' : '(';
        is_null |= cell_is_null(cell);
        out = put_part(out, compound->is_for_join
                                ? lookup_matched_part(cell)
                                : cell_text(cell_is_null(cell) ? EMPTY_CELL : cell));
    }
    *out++ = ')';
    *room = out;
    return is_null && compound->is_for_join
               ? EMPTY_CELL
               : (struct cell){start, (uint32_t)(out - start), CELL_TEXT};
}

static int make_keys(const struct producer *producer, struct batch *batch, uint32_t slot,
                     struct column *column, struct error *err)
{
    (void)slot;
    const struct compound *compound = CONTAINER_OF(producer, struct compound, producer);
    size_t size = (size_t)batch->count * (compound->parts.count + 1);
    int rc = 0;
    for (const struct field *field = compound->parts.fields;
         !rc && field < compound->parts.fields + compound->parts.count; field++) {
        const struct column *part;
        if (!(rc = batch_column(batch, field->slot, &part, err)))
            rc = batch_label_column(batch, field->slot, column, err);
        for (uint32_t i = 0; !rc && i < batch->count; i++)
            size += 2 * (size_t)part->cells[batch->rows[i]].len;
    }
    if (rc || (rc = batch_grow(batch, size / 2, err)))
        return rc;
    if (size > 4 * (size_t)MAX_ROW_BYTES && batch->count == 1)
        return fail(err, E2BIG, "a key is longer than %d MiB", 2 * MAX_ROW_BYTES >> 20);
    char *room = arena_alloc(batch->arena, size);
    for (uint32_t i = 0; room && i < batch->count; i++)
        column->cells[batch->rows[i]] = make_key(compound, batch, batch->rows[i], &room);
    return room ? 0 : fail_memory(err);
}

int compound_add(struct pipeline *pipeline, struct schema parts, bool is_for_join,
                 struct field *key, struct error *err)
{
    struct compound *compound = ARENA_NEW(pipeline->arena, struct compound, 1);
    struct buf name = {0};
    for (uint32_t c = 0; c < parts.count; c++) {
        buf_printf(&name, "%s%s", c ? "," : "", parts.fields[c].name);
        pipeline->used[parts.fields[c].slot] = true;
    }
    *key = (struct field){.name = arena_string(pipeline->arena, buf_string(&name))};
    const bool is_made = compound && key->name && !name.failed;
    buf_free(&name);
    if (!is_made)
        return fail_memory(err);
    *compound = (struct compound){{make_keys, .may_fault = true}, parts, is_for_join};
    return pipeline_add_slot(pipeline, &compound->producer, &key->slot, err);
}
