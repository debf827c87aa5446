/* Each cell but the last has its length before it: one byte, or LONG_TEXT and four more. So the
 * key of one column is just its text, and is never copied to be looked up. */
#include "filters/aggregate/key.h"

enum { LONG_TEXT = UINT8_MAX, MOST_PREFIX = 1 + sizeof(uint32_t), SHORT_COPY = 16 };

static inline struct text text_in(struct cell cell)
{
    return (struct text){cell.text, cell.flags & CELL_MISSING ? 0 : cell.len};
}

/* `data` is NULL if memory is out. */
static struct text join_cells(const struct cell *const *keys, uint32_t count, uint32_t row,
                              struct buf *buf)
{
    size_t most = SHORT_COPY;
    for (uint32_t k = 0; k < count; k++)
        most += MOST_PREFIX + keys[k][row].len;
    char *start = most <= buf->capacity ? buf->data : buf_reserve(buf, most), *at = start;
    if (!start)
        return (struct text){0};
    for (uint32_t k = 0; k < count; k++) {
        struct text text = text_in(keys[k][row]);
        uint32_t len = (uint32_t)text.len;
        if (k + 1 < count) {
            *at++ = (char)(len < LONG_TEXT ? len : LONG_TEXT);
            if (len >= LONG_TEXT)
                at = mempcpy(at, &len, sizeof len);
        }
        if (len <= SHORT_COPY)
            memcpy(at, text.data, SHORT_COPY);
        else
            memcpy(at, text.data, len);
        at += len;
    }
    return (struct text){start, (size_t)(at - start)};
}

static void note_first(const struct layout *layout, struct entry *entry,
                       const struct cell *const *keys, const struct task *task, uint32_t index)
{
    entry->first = row_place(task, index);
    for (uint32_t k = 0; k < layout->key_count; k++)
        entry_flags(layout, entry)[k] = keys[k][task->batch.rows[index]].flags;
}

int keys_find(const struct cell *const *keys, const struct task *task, uint64_t seed,
              struct entry_set *set, struct entry **entries, struct error *err)
{
    const uint32_t *rows = task->batch.rows, count = task->batch.count;
    const uint32_t key_count = set->layout->key_count;
    struct buf joined = {0};
    uint32_t i = 0;
    for (; i < count; i++) {
        if (i && !key_count) {
            entries[i] = entries[0];
            continue;
        }
        struct text key = key_count == 1 ? text_in(keys[0][rows[i]])
                                         : join_cells(keys, key_count, rows[i], &joined);
        if (!key.data || !(entries[i] = set_find(set, key, key_hash(key, seed))))
            break;
        if (entries[i]->first == NO_PLACE)
            note_first(set->layout, entries[i], keys, task, i);
    }
    buf_free(&joined);
    return i < count ? fail_memory(err) : 0;
}

void key_cells(const struct layout *layout, struct entry *entry, struct cell *cells)
{
    struct text key = entry_key(layout, entry);
    const char *at = key.data;
    for (uint32_t k = 0; k < layout->key_count; k++) {
        uint32_t len = (uint32_t)(key.data + key.len - at);
        if (k + 1 < layout->key_count && (len = (uint8_t)*at++) == LONG_TEXT) {
            memcpy(&len, at, sizeof len);
            at += sizeof len;
        }
        cells[k] = len ? (struct cell){at, len, entry_flags(layout, entry)[k]} : EMPTY_CELL;
        at += len;
    }
}
