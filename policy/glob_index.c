/* A path's outline is its names in one letter case, with a slash on either side of each. A
 * pattern's outline is the same, but has a gap for all that is not plain text, and one at its end.
 * A gap stands for any bytes, so a pattern's outline fits that of every path which it matches.
 *
 * The outlines are sorted, so those that start alike are a range, and the array serves as a trie.
 */
#include "policy/glob_index.h"

#include <limits.h>
#include <stdlib.h>

#include "base/util.h"

enum { GAP = '*', LONGEST_POINT = 4 };

struct outline {
    size_t len;
    bool is_cut;
    char bytes[PATH_MAX];
};

static void add_point(struct outline *outline, uint32_t point)
{
    if ((outline->is_cut |= outline->len + LONGEST_POINT + 2 > sizeof outline->bytes))
        return;
    if (point >= 0x80)
        outline->len +=
            utf8_put(outline->bytes + outline->len, unicode_lower(unicode_upper(point)));
    else if (point != GAP || !outline->len || outline->bytes[outline->len - 1] != GAP)
        outline->bytes[outline->len++] = (char)unicode_lower(point);
}

static void outline_path(struct outline *outline, const char *path)
{
    outline->len = outline->is_cut = 0;
    add_point(outline, '/');
    while (*path) {
        for (struct text name = path_next(&path); name.len;)
            add_point(outline, utf8_next(&name));
        add_point(outline, '/');
    }
    outline->bytes[outline->len] = '\0';
}

/* Takes the rest of a `[set]`, up to the first bracket that is sure to close it. */
static void skip_set(struct text *name)
{
    for (uint32_t before = '[', point; name->len; before = point)
        if ((point = utf8_next(name)) == ']' && before != '[' && before != '!' && before != '^' &&
            before != '\\')
            return;
}

/* A pattern with a `[` also matches its own text, backslashes and all, with any outer spaces. */
static void add_name(struct outline *outline, struct text name)
{
    const bool has_bracket = memchr(name.data, '[', name.len);
    if (has_bracket) {
        name = text_trim(name);
        add_point(outline, GAP);
    }
    while (name.len) {
        const uint32_t point = utf8_next(&name);
        add_point(outline, point == '?' || point == '[' || point == '\\' ? GAP : point);
        if (point == '[')
            skip_set(&name);
        else if (point == '\\' && name.len)
            add_point(outline, utf8_next(&name));
    }
    if (has_bracket)
        add_point(outline, GAP);
}

static void outline_glob(struct outline *outline, const struct glob *glob)
{
    outline->len = outline->is_cut = 0;
    if (glob->at_any_depth)
        add_point(outline, GAP);
    for (size_t i = 0; i < glob->count; i++) {
        if (!text_equal(glob->names[i], text_of("**")))
            add_point(outline, '/');
        add_name(outline, glob->names[i]);
    }
    add_point(outline, '/');
    if (outline->bytes[outline->len - 1] != GAP)
        outline->bytes[outline->len++] = GAP;
    outline->bytes[outline->len] = '\0';
}

static int add_key(struct glob_index *index, struct arena *arena, const struct outline *outline,
                   size_t number, struct error *err)
{
    const struct glob_key key = {arena_copy(arena, outline->bytes, outline->len), (uint32_t)number};
    struct glob_key *keys = arena_extend(arena, index->keys, index->count, sizeof key);
    if (!keys || !key.outline)
        return fail_memory(err);
    (index->keys = keys)[index->count++] = key;
    index->end = MAX(index->end, number + 1);
    return 0;
}

int glob_index_add(struct glob_index *index, struct arena *arena, const struct glob *glob,
                   size_t number, struct error *err)
{
    struct outline outline;
    outline_glob(&outline, glob);
    return add_key(index, arena, &outline, number, err);
}

int glob_index_add_path(struct glob_index *index, struct arena *arena, const char *path,
                        size_t number, struct error *err)
{
    struct outline outline;
    outline_path(&outline, path);
    return add_key(index, arena, &outline, number, err);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct glob_key *)a)->outline, ((const struct glob_key *)b)->outline);
}

void glob_index_sort(struct glob_index *index)
{
    if (index->count)
        qsort(index->keys, index->count, sizeof *index->keys, compare_keys);
}

/* The keys that share their first `depth` bytes. */
struct branch {
    const struct glob_key *keys;
    size_t count, depth;
};

/* How many of its keys go on with a byte below this one. */
static size_t count_below(struct branch branch, unsigned byte)
{
    if (!branch.count || (uint8_t)branch.keys[0].outline[branch.depth] >= byte)
        return 0;
    size_t low = 1, high = branch.count - 1;
    if ((uint8_t)branch.keys[high].outline[branch.depth] < byte)
        return branch.count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if ((uint8_t)branch.keys[middle].outline[branch.depth] < byte)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct branch descend(struct branch branch, char byte)
{
    const size_t first = count_below(branch, (uint8_t)byte);
    if (first == branch.count)
        return (struct branch){0};
    branch = (struct branch){branch.keys + first, branch.count - first, branch.depth};
    return (struct branch){branch.keys, count_below(branch, (uint8_t)byte + 1U), branch.depth + 1};
}

static void add_all(const struct glob_index *index, struct candidates *found)
{
    found->all_below = MAX(found->all_below, index->end);
}

static void add_branch(const struct glob_index *index, struct branch branch,
                       struct candidates *found)
{
    if (found->count + branch.count > MOST_CANDIDATES)
        add_all(index, found);
    else
        for (size_t i = 0; i < branch.count; i++)
            found->numbers[found->count++] = branch.keys[i].number;
}

/* Each branch that ends in a gap is entered once, at the first place in the path where that can be
 * done. Whatever fits from a later place also fits from there. */
struct path_search {
    struct gap_reached {
        struct branch branch;
        const char *rest;
    } gaps[MOST_CANDIDATES];
    size_t count;
    bool is_full;
};

static void enter_gap(struct path_search *search, struct branch branch, const char *rest)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->gaps[i].branch.keys == branch.keys &&
            search->gaps[i].branch.depth == branch.depth)
            return;
    if (!(search->is_full |= search->count == COUNT_OF(search->gaps)))
        search->gaps[search->count++] = (struct gap_reached){branch, rest};
}

/* Follows the path's bytes from one place for as long as some key has them. */
static void follow_text(struct path_search *search, struct branch branch, const char *rest)
{
    for (; branch.count; branch = descend(branch, *rest++)) {
        const struct branch gap = descend(branch, GAP);
        if (gap.count)
            enter_gap(search, gap, rest);
        if (!*rest || *rest == GAP)
            return;
    }
}

void glob_index_find(const struct glob_index *index, const char *path, struct candidates *found)
{
    struct outline outline;
    struct path_search search;
    outline_path(&outline, path);
    search.count = 0;
    search.is_full = outline.is_cut;
    follow_text(&search, (struct branch){index->keys, index->count, 0}, outline.bytes);
    for (size_t i = 0; !search.is_full && i < search.count; i++) {
        const struct branch branch = search.gaps[i].branch;
        const size_t ended = count_below(branch, 1);
        add_branch(index, (struct branch){branch.keys, .count = ended}, found);
        for (const char *rest = search.gaps[i].rest; ended < branch.count && *rest; rest++)
            follow_text(&search, branch, rest);
    }
    if (search.is_full)
        add_all(index, found);
}

/* A pattern's first gap may stand for all the rest of the folder. */
void glob_index_find_beneath(const struct glob_index *index, const char *folder,
                             struct candidates *found)
{
    struct outline outline;
    outline_path(&outline, folder);
    struct branch branch = {index->keys, index->count, 0};
    for (const char *rest = outline.bytes; *rest && *rest != GAP; rest++) {
        add_branch(index, descend(branch, GAP), found);
        branch = descend(branch, *rest);
    }
    add_branch(index, branch, found);
}

static int compare_numbers(const void *a, const void *b)
{
    const uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

bool candidates_next(struct candidates *found, size_t *number)
{
    if (!found->taken && found->count > 1)
        qsort(found->numbers, found->count, sizeof *found->numbers, compare_numbers);
    if (found->taken < found->all_below) {
        *number = found->taken++;
        return true;
    }
    while (found->taken - found->all_below < found->count) {
        const size_t at = found->taken++ - found->all_below;
        *number = found->numbers[at];
        if (*number >= found->all_below && (!at || *number != found->numbers[at - 1]))
            return true;
    }
    return false;
}

const struct glob_key *glob_index_paths(const struct glob_index *index, const struct glob *glob,
                                        size_t *count)
{
    struct outline outline;
    outline_glob(&outline, glob);
    struct branch branch = {index->keys, index->count, 0};
    for (const char *rest = outline.bytes; *rest != GAP; rest++)
        branch = descend(branch, *rest);
    *count = branch.count;
    return branch.keys;
}
