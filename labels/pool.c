/* Interned labels: an array by id, and a hash table by text. Simplifying is done outside the lock.
 */
#include "labels/pool.h"

#include <pthread.h>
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

struct label_entry {
    struct text text;
    const uint16_t *starts; /* of the parts of a conjunction, and of one more after the last */
    uint32_t count;         /* 0 if it is no conjunction */
};

struct label_pool {
    pthread_mutex_t lock; /* guards all below */
    size_t max_bytes;
    struct arena arena;
    struct label_entry *entries; /* room for half as many as there are slots */
    label_id count;
    label_id *slots; /* 0 is free */
    size_t slot_count;
};

static size_t hash_of(struct text text)
{
    return XXH3_64bits(text.data, text.len);
}

static label_id *slot_for(const struct label_pool *pool, struct text text)
{
    for (size_t at = hash_of(text);; at++) {
        label_id *slot = &pool->slots[at & (pool->slot_count - 1)];
        if (!*slot || text_equal(pool->entries[*slot].text, text))
            return slot;
    }
}

static bool resize(struct label_pool *pool, size_t slot_count)
{
    struct label_entry *entries = realloc(pool->entries, slot_count / 2 * sizeof *entries);
    if (!entries)
        return false;
    pool->entries = entries;
    label_id *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return false;
    free(pool->slots);
    pool->slots = slots;
    pool->slot_count = slot_count;
    for (label_id id = LABEL_FIRST; id < pool->count; id++)
        *slot_for(pool, entries[id].text) = id;
    return true;
}

int label_pool_open(size_t max_bytes, struct label_pool **pool, struct error *err)
{
    static const char UNMET[1 + PADDING] = "!";
    struct label_pool *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct label_pool){
        .lock = PTHREAD_MUTEX_INITIALIZER, .max_bytes = max_bytes, .count = LABEL_FIRST};
    if (!resize(made, 32)) {
        label_pool_close(made);
        return fail_memory(err);
    }
    made->entries[LABEL_PUBLIC] = (struct label_entry){.text = {UNMET + 1, 0}};
    made->entries[LABEL_MALFORMED] = (struct label_entry){.text = {UNMET, 1}};
    made->entries[LABEL_OVERFLOW] = made->entries[LABEL_MALFORMED];
    *pool = made;
    return 0;
}

void label_pool_close(struct label_pool *pool)
{
    if (!pool)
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

static label_id append(struct label_pool *pool, const struct term *term)
{
    struct text text = term_label(term);
    uint32_t count = term->joint == '&' ? term->count : 0;
    size_t starts_size = count ? (count + 1) * sizeof(uint16_t) : 0;
    if (!make_room(pool, text.len + starts_size))
        return LABEL_OVERFLOW;
    text.data = arena_copy(&pool->arena, text.data, text.len);
    uint16_t *starts = arena_zeroed(&pool->arena, starts_size);
    if (!text.data || !starts)
        return LABEL_OVERFLOW;
    for (uint32_t i = 0; i < count; i++)
        starts[i + 1] = (uint16_t)(starts[i] + term->parts[i].text.len + 1);
    pool->entries[pool->count] = (struct label_entry){text, starts, count};
    *slot_for(pool, text) = pool->count;
    return pool->count++;
}

static label_id store(struct label_pool *pool, const struct term *term)
{
    pthread_mutex_lock(&pool->lock);
    label_id id = *slot_for(pool, term_label(term));
    if (!id)
        id = append(pool, term);
    pthread_mutex_unlock(&pool->lock);
    return id;
}

label_id label_intern(struct label_pool *pool, struct text label)
{
    if (label.len == 0)
        return LABEL_PUBLIC;
    pthread_mutex_lock(&pool->lock);
    label_id id = *slot_for(pool, label);
    pthread_mutex_unlock(&pool->lock);
    if (id)
        return id;
    if (label_judge(label, &(struct auths){0}) == LABEL_IS_MALFORMED)
        return LABEL_MALFORMED;

    struct arena scratch = {0};
    struct term term = {.text = label};
    bool is_ready = label.len > LONGEST_SIMPLIFIED || term_read(&scratch, label, &term);
    id = is_ready ? store(pool, &term) : LABEL_OVERFLOW;
    arena_free(&scratch);
    return id;
}

static struct label_entry entry_of(struct label_pool *pool, label_id id)
{
    pthread_mutex_lock(&pool->lock);
    struct label_entry entry = pool->entries[id < pool->count ? id : LABEL_MALFORMED];
    pthread_mutex_unlock(&pool->lock);
    return entry;
}

static struct text part_of(const struct label_entry *entry, uint32_t at)
{
    if (entry->count == 0)
        return entry->text;
    struct text part = {entry->text.data + entry->starts[at],
                        (size_t)(entry->starts[at + 1] - entry->starts[at] - 1)};
    return part.data[0] == '(' ? (struct text){part.data + 1, part.len - 2} : part;
}

static bool has_part(const struct label_entry *whole, struct text part, bool is_bracketed)
{
    uint32_t low = 0, high = whole->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        const char *held = whole->text.data + whole->starts[middle];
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
    label_id id = fits ? store(pool, &both) : LABEL_OVERFLOW;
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
    if (has_parts_of(&first, &second))
        return a;
    if (has_parts_of(&second, &first))
        return b;
    return combine(pool, first.text, second.text);
}

struct text label_text(struct label_pool *pool, label_id id)
{
    return entry_of(pool, id).text;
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
