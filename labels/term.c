/* Simplifies labels: flattens, sorts, and drops parts that are repeated or absorbed. A part is only
 * ever absorbed by shorter ones, so two parts cannot remove each other. */
#include <stdlib.h>

#include "base/util.h"
#include "labels/syntax.h"

/* Each bracketed part is compared with this many others at most, so the cost stays near linear. */
enum { MOST_RIVALS = 64 };

static int compare_terms(const void *a, const void *b)
{
    return text_compare(((const struct term *)a)->text, ((const struct term *)b)->text);
}

static bool has_part(const struct term *whole, const struct term *part)
{
    return bsearch(part, whole->parts, whole->count, sizeof *part, compare_terms) != NULL;
}

static bool has_parts_of(const struct term *whole, const struct term *other)
{
    for (uint32_t i = 0; i < other->count; i++)
        if (!has_part(whole, &other->parts[i]))
            return false;
    return other->count > 0;
}

/* Whether the last part adds nothing, as in a&(a|b), a&b&((a&b)|c) and (a|b)&(a|b|c). The same
 * holds with & and | exchanged. */
static bool is_absorbed(const struct term *whole, const struct term *part,
                        const struct term *const *rivals, size_t rival_count)
{
    for (uint32_t i = 0; i < part->count; i++)
        if (has_part(whole, &part->parts[i]) || has_parts_of(whole, &part->parts[i]))
            return true;
    for (size_t i = 0; i < rival_count; i++)
        if (rivals[i]->count < part->count && has_parts_of(part, rivals[i]))
            return true;
    return false;
}

static bool drop_absorbed(struct arena *arena, struct term *whole)
{
    const struct term *rivals[MOST_RIVALS];
    size_t rival_count = 0;
    for (uint32_t i = 0; i < whole->count && rival_count < MOST_RIVALS; i++)
        if (whole->parts[i].joint)
            rivals[rival_count++] = &whole->parts[i];
    if (rival_count == 0)
        return true;
    struct term *kept = arena_alloc(arena, whole->count * sizeof *kept);
    if (!kept)
        return false;
    uint32_t count = 0;
    for (uint32_t i = 0; i < whole->count; i++)
        if (!whole->parts[i].joint || !is_absorbed(whole, &whole->parts[i], rivals, rival_count))
            kept[count++] = whole->parts[i];
    whole->parts = kept;
    whole->count = count;
    return true;
}

static bool spell(struct arena *arena, struct term *whole)
{
    size_t len = 1;
    for (uint32_t i = 0; i < whole->count; i++)
        len += whole->parts[i].text.len + 1;
    char *out = arena_alloc(arena, len);
    if (!out)
        return false;
    whole->text = (struct text){out, len};
    for (uint32_t i = 0; i < whole->count; i++) {
        const struct term *part = &whole->parts[i];
        *out++ = (char)(i ? whole->joint : '(');
        out = mempcpy(out, part->text.data, part->text.len);
        whole->depth = (uint8_t)MAX(whole->depth, part->depth + 1);
    }
    *out = ')';
    return true;
}

static void sort_parts(struct term *whole)
{
    struct term *parts = whole->parts;
    uint32_t count = 1;
    while (count < whole->count && compare_terms(&parts[count - 1], &parts[count]) < 0)
        count++;
    if (count >= whole->count)
        return;
    qsort(parts, whole->count, sizeof *parts, compare_terms);
    count = 1;
    for (uint32_t i = 1; i < whole->count; i++)
        if (!text_equal(parts[count - 1].text, parts[i].text))
            parts[count++] = parts[i];
    whole->count = count;
}

static bool simplify(struct arena *arena, struct term *whole)
{
    sort_parts(whole);
    if (!drop_absorbed(arena, whole))
        return false;
    if (whole->count != 1)
        return spell(arena, whole);
    *whole = whole->parts[0];
    return true;
}

static bool add_part(struct arena *arena, struct term *whole, const struct term *part)
{
    bool flattens = part->joint && part->joint == whole->joint;
    for (uint32_t i = 0; i < (flattens ? part->count : 1); i++) {
        whole->parts = arena_extend(arena, whole->parts, whole->count, sizeof *part);
        if (!whole->parts)
            return false;
        whole->parts[whole->count++] = flattens ? part->parts[i] : *part;
    }
    return true;
}

/* Quotes that are not needed are dropped. */
static struct text read_token(const char **at, const char *end)
{
    const char *start = *at, *stop = token_end(start, end);
    *at = stop;
    if (*start == '"' && token_end(start + 1, stop) == stop - 1)
        return (struct text){start + 1, (size_t)(stop - start - 2)};
    return (struct text){start, (size_t)(stop - start)};
}

/* Reads past the closing bracket, or to the end. It recurses once for each open bracket. */
static bool read_terms(struct arena *arena, const char **at, const char *end, struct term *whole)
{
    *whole = (struct term){0};
    for (bool more = true; more;) {
        struct term part = {0};
        if (**at == '(') {
            ++*at;
            if (!read_terms(arena, at, end, &part))
                return false;
        } else {
            part.text = read_token(at, end);
        }
        more = *at < end && **at != ')';
        if (more)
            whole->joint = **at;
        *at += *at < end;
        if (!add_part(arena, whole, &part))
            return false;
    }
    return simplify(arena, whole);
}

bool term_read(struct arena *arena, struct text label, struct term *term)
{
    const char *at = label.data;
    return read_terms(arena, &at, at + label.len, term);
}

bool term_both(struct arena *arena, const struct term *a, const struct term *b, struct term *both)
{
    *both = (struct term){.joint = '&'};
    return add_part(arena, both, a) && add_part(arena, both, b) && simplify(arena, both);
}

struct text term_label(const struct term *term)
{
    return term->joint ? (struct text){term->text.data + 1, term->text.len - 2} : term->text;
}
