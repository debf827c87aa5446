/* One column of a Parquet file, read a page at a time, as a queue of levels and texts.
 *
 * A leaf keeps its page and its dictionary between two fillings of the queue only if there is room.
 * Else it reads them again each time, and fills a longer queue. So memory is bounded however many
 * columns there are, and however large a row group is. */
#pragma once

#include "formats/parquet/encodings.h"

/* What the leaves of one file share. */
struct leaf_room {
    const struct input *file;
    struct budget *budget; /* or NULL */
    uint64_t held;
    uint64_t queue_bytes; /* for each of those that do not keep their pages */
};

struct leaf_entry {
    uint32_t end; /* of its text */
    uint8_t definition, repeats;
};

/* All zeros but the first three is one with no chunk. */
struct leaf {
    const struct element *element;
    struct leaf_room *room;
    bool as_json;

    const struct leaf_entry *next, *end; /* the queue */
    struct buf entries, text;

    struct column_chunk
        chunk; /* `offset` is that of the next page; `values` are yet to be queued */
    uint64_t dictionary_offset, page_offset;
    uint32_t page_values, page_taken;

    bool has_page, has_dictionary, uses_dictionary;
    uint64_t held;
    struct buf page, dictionary, dictionary_ends;
    struct runs definitions, repetitions, codes;
    struct page_values values;
};

void leaf_start(struct leaf *leaf, struct column_chunk chunk);
/* For an empty queue, which stays so only at the end of the chunk. */
int leaf_fill(struct leaf *leaf, struct error *err);
void leaf_close(struct leaf *leaf);

/* Takes the next entry off a queue that has one. Its text has PADDING, and is empty for a null. */
static inline struct text leaf_take(struct leaf *leaf)
{
    const struct leaf_entry *entry = leaf->next++;
    return (struct text){leaf->text.data + entry[-1].end, entry->end - entry[-1].end};
}
