/* Interned labels: an array by id, and a hash table by text. Simplifying is done outside the lock.
 */
#include "labels/pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/buf.h"
#include "base/limits.h"
#include "base/util.h"
#include "labels/label.h"
#include "labels/syntax.h"

/* A longer label is kept as written, and a longer conjunction overflows. This bounds the cost of a
 * label that grows by a term with each row. */
enum { LONGEST_SIMPLIFIED = 32 << 10 };

/* In the ids of a batch's own pool. */
#define ISOLATED (UINT32_C(1) << 31)

struct label_entry {
    const char *text; /* after its NUL: see starts_of() */
    uint32_t len;
    uint32_t count; /* of its parts, or 0 if it is no conjunction */
};

struct label_pool {
    atomic_uint holders;
    struct label_pool *shared; /* NULL unless this one is a batch's own */
    pthread_mutex_t lock;      /* guards all below */
    size_t max_bytes;
    struct arena arena;
    struct label_entry *entries; /* room for half as many as there are slots */
    uint32_t count;
    uint32_t *slots; /* places in `entries`; 0 is free */
    size_t slot_count;
};

static struct text text_in(const struct label_entry *entry)
{
    return (struct text){entry->text, entry->len};
}

/* Where each part of a conjunction starts, and where one more would. */
static uint16_t *starts_of(const struct label_entry *entry)
{
    return (void *)(entry->text + (entry->len | 1) + 1);
}

static size_t size_of(const struct label_entry *entry)
{
    return (entry->len | 1) + 1 + (entry->count ? entry->count + 1 : 0) * sizeof(uint16_t);
}

static size_t hash_of(struct text text)
{
    return XXH3_64bits(text.data, text.len);
}

static uint32_t *slot_for(const struct label_pool *pool, struct text text)
{
    for (size_t at = hash_of(text);; at++) {
        uint32_t *slot = &pool->slots[at & (pool->slot_count - 1)];
        if (!*slot || text_equal(text_in(&pool->entries[*slot]), text))
            return slot;
    }
}

static bool resize(struct label_pool *pool, size_t slot_count)
{
    struct label_entry *entries = realloc(pool->entries, slot_count / 2 * sizeof *entries);
    if (!entries)
        return false;
    pool->entries = entries;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(pool->slots);
    pool->slots = slots;
    pool->slot_count = slot_count;
    for (uint32_t place = LABEL_FIRST; place < pool->count; place++)
        *slot_for(pool, text_in(&entries[place])) = place;
    return true;
}

int label_pool_open(size_t max_bytes, struct label_pool **pool, struct error *err)
{
    static const char UNMET[1 + PADDING] = "!";
    struct label_pool *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct label_pool){.holders = 1,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .max_bytes = max_bytes,
                                .count = LABEL_FIRST};
    if (!resize(made, 32)) {
        free(made->entries);
        free(made);
        return fail_memory(err);
    }
    made->entries[LABEL_PUBLIC] = (struct label_entry){.text = UNMET + 1};
    made->entries[LABEL_MALFORMED] = (struct label_entry){UNMET, .len = 1};
    made->entries[LABEL_OVERFLOW] = made->entries[LABEL_MALFORMED];
    *pool = made;
    return 0;
}

struct label_pool *label_pool_hold(struct label_pool *pool)
{
    if (pool)
        pool->holders++;
    return pool;
}

void label_pool_close(struct label_pool *pool)
{
    if (!pool || --pool->holders)
        return;
    pthread_mutex_destroy(&pool->lock);
    arena_free(&pool->arena);
    free(pool->entries);
    free(pool->slots);
    free(pool);
}

static bool make_room(struct label_pool *pool, size_t bytes)
{
    bool grows = pool->count == pool->slot_count / 2;
    size_t slot_count = pool->slot_count << grows;
    size_t tables = slot_count * (sizeof(label_id) + sizeof(struct label_entry) / 2);
    if (pool->arena.size + tables + bytes > pool->max_bytes || slot_count > UINT32_MAX)
        return false;
    return !grows || resize(pool, slot_count);
}

static label_id id_at(const struct label_pool *pool, uint32_t place)
{
    return pool->shared && place >= LABEL_FIRST ? place | ISOLATED : place;
}

/* `parts` are those of a conjunction. With none, `entry` is of another pool, and has its starts. */
static uint32_t append(struct label_pool *pool, struct label_entry entry, const struct term *parts)
{
    const size_t size = size_of(&entry);
    char *copy = make_room(pool, size) ? arena_zeroed(&pool->arena, size) : NULL;
    if (!copy)
        return LABEL_OVERFLOW;
    entry.text = memcpy(copy, entry.text, entry.count && !parts ? size : entry.len);
    uint16_t *starts = starts_of(&entry);
    for (uint32_t i = 0; parts && i < entry.count; i++)
        starts[i + 1] = (uint16_t)(starts[i] + parts[i].text.len + 1);
    pool->entries[pool->count] = entry;
    *slot_for(pool, text_in(&entry)) = pool->count;
    return pool->count++;
}

static label_id store(struct label_pool *pool, struct label_entry entry, const struct term *parts)
{
    pthread_mutex_lock(&pool->lock);
    uint32_t place = *slot_for(pool, text_in(&entry));
    if (!place)
        place = append(pool, entry, parts);
    pthread_mutex_unlock(&pool->lock);
    return id_at(pool, place);
}

static label_id store_term(struct label_pool *pool, const struct term *term)
{
    const struct text text = term_label(term);
    const uint32_t count = term->joint == '&' ? term->count : 0;
    return store(pool, (struct label_entry){text.data, (uint32_t)text.len, count}, term->parts);
}

label_id label_intern(struct label_pool *pool, struct text label)
{
    if (label.len == 0)
        return LABEL_PUBLIC;
    pthread_mutex_lock(&pool->lock);
    label_id id = id_at(pool, *slot_for(pool, label));
    pthread_mutex_unlock(&pool->lock);
    if (id)
        return id;
    if (label_judge(label, &(struct auths){0}) == LABEL_IS_MALFORMED)
        return LABEL_MALFORMED;

    struct arena scratch = {0};
    struct term term = {.text = label};
    bool is_ready = label.len > LONGEST_SIMPLIFIED || term_read(&scratch, label, &term);
    id = is_ready ? store_term(pool, &term) : LABEL_OVERFLOW;
    arena_free(&scratch);
    return id;
}

/* An id that is not the pool's gives a label that nobody satisfies. */
static struct label_entry entry_of(struct label_pool *pool, label_id id)
{
    if (pool->shared && (id & ISOLATED))
        id -= ISOLATED;
    else if (pool->shared)
        pool = pool->shared;
    pthread_mutex_lock(&pool->lock);
    struct label_entry entry = pool->entries[id < pool->count ? id : LABEL_MALFORMED];
    pthread_mutex_unlock(&pool->lock);
    return entry;
}

static struct text part_of(const struct label_entry *entry, uint32_t at)
{
    if (entry->count == 0)
        return text_in(entry);
    const uint16_t *starts = starts_of(entry);
    struct text part = {entry->text + starts[at], (size_t)(starts[at + 1] - starts[at] - 1)};
    return part.data[0] == '(' ? (struct text){part.data + 1, part.len - 2} : part;
}

static bool has_part(const struct label_entry *whole, struct text part, bool is_bracketed)
{
    uint32_t low = 0, high = whole->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        const char *held = whole->text + starts_of(whole)[middle];
        int order = (is_bracketed ? '(' : part.data[0]) - *held;
        if (order == 0)
            order = text_compare(part, part_of(whole, middle));
        if (order == 0)
            return true;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return false;
}

/* A short cut for a running total, whose label soon holds all that is added to it. A miss is
 * harmless: it only leads to the long way. */
static bool has_parts_of(const struct label_entry *whole, const struct label_entry *other)
{
    for (uint32_t i = 0; i < MAX(other->count, 1); i++) {
        struct text part = part_of(other, i);
        const char *end = part.data + part.len;
        if (!has_part(whole, part, token_end(part.data, end) != end))
            return false;
    }
    return true;
}

static label_id combine(struct label_pool *pool, struct text a, struct text b)
{
    if (a.len + b.len > LONGEST_SIMPLIFIED)
        return LABEL_OVERFLOW;
    struct arena scratch = {0};
    struct term first, second, both;
    bool fits = term_read(&scratch, a, &first) && term_read(&scratch, b, &second) &&
                term_both(&scratch, &first, &second, &both) && both.depth <= MAX_NESTING + 1;
    label_id id = fits ? store_term(pool, &both) : LABEL_OVERFLOW;
    arena_free(&scratch);
    return id;
}

label_id label_both(struct label_pool *pool, label_id a, label_id b)
{
    if (a == b || b == LABEL_PUBLIC)
        return a;
    if (a == LABEL_PUBLIC)
        return b;
    if (MIN(a, b) < LABEL_FIRST)
        return MIN(a, b);
    struct label_entry first = entry_of(pool, a), second = entry_of(pool, b);
    if (text_equal(text_in(&first), text_in(&second)) || has_parts_of(&first, &second))
        return a;
    if (has_parts_of(&second, &first))
        return b;
    return combine(pool, text_in(&first), text_in(&second));
}

struct text label_text(struct label_pool *pool, label_id id)
{
    const struct label_entry entry = entry_of(pool, id);
    return text_in(&entry);
}

label_id label_memo_intern(struct label_memo *memo, struct text label)
{
    if (label.len == 0)
        return LABEL_PUBLIC;
    size_t at = hash_of(label) % COUNT_OF(memo->texts);
    if (!text_equal(memo->texts[at].label, label)) {
        memo->texts[at].label = label;
        memo->texts[at].id = label_intern(memo->pool, label);
    }
    return memo->texts[at].id;
}

label_id label_memo_both(struct label_memo *memo, label_id a, label_id b)
{
    if (a == b || a == LABEL_PUBLIC || b == LABEL_PUBLIC)
        return MAX(a, b);
    size_t at = (a * 31 + b) % COUNT_OF(memo->pairs);
    if (memo->pairs[at].a != a || memo->pairs[at].b != b) {
        memo->pairs[at].a = a;
        memo->pairs[at].b = b;
        memo->pairs[at].both = label_both(memo->pool, a, b);
    }
    return memo->pairs[at].both;
}

static label_id labeller_both(struct labeller *labeller, label_id a, label_id b)
{
    return label_memo_both(CONTAINER_OF(labeller, struct label_memo, labeller), a, b);
}

struct label_memo *label_memo_new(struct label_pool *pool, struct arena *arena)
{
    struct label_memo *memo = ARENA_NEW(arena, struct label_memo, 1);
    if (memo) {
        memo->labeller.both = labeller_both;
        memo->pool = pool;
    }
    return memo;
}

struct label_memo *label_memo_of(const struct batch *batch)
{
    return CONTAINER_OF(batch->labeller, struct label_memo, labeller);
}

static void close_pool(void *pool)
{
    label_pool_close(pool);
}

int label_memo_isolate(struct label_memo *memo, struct arena *arena, struct error *err)
{
    struct label_pool *own = NULL;
    int rc = label_pool_open(memo->pool->max_bytes, &own, err);
    if (rc || (rc = arena_defer(arena, close_pool, own, err)))
        return rc;
    own->shared = memo->pool;
    memo->pool = own;
    return 0;
}

/* `moved` has, by place in `own`, the id in the shared pool or 0. */
static void share_selected(const struct label_pool *own, label_id *moved, const struct batch *batch,
                           label_id *labels)
{
    for (uint32_t i = 0; labels && i < batch->count; i++) {
        label_id *label = &labels[batch->rows[i]];
        if (!(*label & ISOLATED))
            continue;
        const uint32_t place = *label - ISOLATED;
        if (!moved[place])
            moved[place] = store(own->shared, own->entries[place], NULL);
        *label = moved[place];
    }
}

int labels_share(struct batch *batch, uint32_t slots, struct error *err)
{
    const struct label_pool *own = batch->labeller ? label_memo_of(batch)->pool : NULL;
    if (!own || !own->shared)
        return 0;
    struct label_memo *memo = label_memo_new(own->shared, batch->arena);
    label_id *moved = ARENA_NEW(batch->arena, label_id, own->count);
    if (!memo || !moved)
        return fail_memory(err);
    share_selected(own, moved, batch, batch->row_labels);
    for (uint32_t slot = 0; slot < slots; slot++)
        share_selected(own, moved, batch, batch->columns[slot].labels);
    batch->labeller = &memo->labeller;
    return 0;
}

label_id label_either(struct label_pool *pool, label_id a, label_id b)
{
    if (a == b || a < LABEL_FIRST || b < LABEL_FIRST)
        return MIN(a, b);
    struct text one = label_text(pool, a), other = label_text(pool, b);
    struct buf text = {0};
    buf_printf(&text, "(%.*s)|(%.*s)", (int)one.len, one.data, (int)other.len, other.data);
    label_id either =
        text.failed ? LABEL_OVERFLOW : label_intern(pool, (struct text){text.data, text.len});
    buf_free(&text);
    return either == LABEL_MALFORMED ? LABEL_OVERFLOW : either; /* too deep */
}
