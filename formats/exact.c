#include "formats/exact.h"

#include "base/cursor.h"
#include "base/limits.h"
#include "base/util.h"
#include "formats/converter.h"

/* A heading's line starts with a letter for each member of its type. */
enum { TYPE_LETTERS = 5, FIRST_LETTER = 'A', SCALE_STEP = 10 };

void exact_set_form(struct form *form, uint32_t fields, struct text head)
{
    struct csv_dialect *dialect = &form->dialect;
    dialect->separator = ',';
    dialect->keep_quoted_empty = dialect->is_quoting_told = dialect->is_escape_told = true;
    dialect->is_guarded = form->is_exact = true;
    dialect->fields = fields;
    form->rows_start = head.len;
    form->head_checksum = block_checksum(head.data, head.len);
}

int exact_add_heading(struct buf *head, struct text name, struct column_type type,
                      struct error *err)
{
    const int letters[TYPE_LETTERS] = {type.kind, type.scale / SCALE_STEP, type.scale % SCALE_STEP,
                                       type.has_zone, type.is_wide};
    for (size_t i = 0; i < TYPE_LETTERS; i++)
        buf_add_char(head, (char)(FIRST_LETTER + letters[i]));
    const size_t start = head->len;
    converted_add_text(head, name);
    for (size_t at = start; at < head->len; at++)
        head->data[at] = head->data[at] == '\n' ? ' ' : head->data[at];
    buf_add_char(head, '\n');
    return head->len >= MAX_ROW_BYTES
               ? fail(err, E2BIG, "the columns' names are longer than %d MiB", MAX_ROW_BYTES >> 20)
               : buf_check(head, err);
}

void exact_end_head(struct buf *head)
{
    buf_add_char(head, '\n');
}

static int read_head(const struct input *input, struct buf *head, struct error *err)
{
    for (size_t got = 1, more = 4 << 10; got; more *= 2) {
        char *room = buf_reserve(head, more);
        int rc = room ? input_read(input, head->len, more, room, &got, err) : fail_memory(err);
        if (rc)
            return rc;
        const char *end = memmem(head->data, head->len += got, "\n\n", 2);
        if (end || (head->len && *head->data == '\n')) {
            head->len = *head->data == '\n' ? 1 : (size_t)(end + 2 - head->data);
            return 0;
        }
    }
    return fail_changed(err);
}

static int take_headings(struct text head, struct arena *arena, struct layout *layout,
                         struct error *err)
{
    uint32_t fields = 0;
    for (size_t at = 0; at + 1 < head.len; at++)
        fields += head.data[at] == '\n';
    exact_set_form(&layout->form, fields, head);
    layout->form.is_typed = true;
    layout->headings = ARENA_NEW(arena, const char *, fields);
    if (!layout->headings || !(layout->types = ARENA_NEW(arena, struct column_type, fields)))
        return fail_memory(err);
    for (uint32_t field = 0; field < fields; field++) {
        int letters[TYPE_LETTERS];
        for (size_t i = 0; i < TYPE_LETTERS; i++)
            letters[i] = *cursor_skip(&head, 1).data - FIRST_LETTER;
        layout->types[field] = (struct column_type){(uint8_t)letters[0],
                                                    (uint8_t)(letters[1] * SCALE_STEP + letters[2]),
                                                    letters[3], letters[4]};
        size_t len = (size_t)((const char *)memchr(head.data, '\n', head.len) - head.data);
        if (!(layout->headings[field] = arena_copy(arena, cursor_skip(&head, len + 1).data, len)))
            return fail_memory(err);
    }
    return 0;
}

int exact_read_layout(const struct input *input, struct arena *arena, struct layout *layout,
                      struct error *err)
{
    struct buf head = {0};
    int rc = read_head(input, &head, err);
    if (!rc)
        rc = take_headings((struct text){head.data, head.len}, arena, layout, err);
    buf_free(&head);
    return rc;
}
