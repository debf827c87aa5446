/* fnmatch() folds letter case by the process's locale, which must not decide who sees what. Only
 * the last star is ever retried, so the cost is pattern times name at worst. */
#include "base/wildcard.h"

static uint32_t folded(uint32_t point)
{
    return unicode_lower(unicode_upper(point));
}

static bool take(struct text *text, char letter)
{
    if (text->len == 0 || text->data[0] != letter)
        return false;
    text->data++;
    text->len--;
    return true;
}

static uint32_t next_literal(struct text *pattern)
{
    if (pattern->len > 1)
        take(pattern, '\\');
    return utf8_next(pattern);
}

static bool is_within(uint32_t point, uint32_t low, uint32_t high)
{
    uint32_t lower = folded(point), upper = unicode_upper(point);
    return (low <= point && point <= high) || (low <= lower && lower <= high) ||
           (low <= upper && upper <= high);
}

/* Takes a whole `[set]` off the pattern, if one starts there. */
static bool take_set(struct text *pattern, uint32_t point, bool *matches)
{
    struct text rest = *pattern;
    if (!take(&rest, '['))
        return false;
    bool is_negated = take(&rest, '!') || take(&rest, '^'), is_found = false;
    while (rest.len) {
        uint32_t low = next_literal(&rest), high = low;
        if (rest.len > 1 && rest.data[1] != ']' && take(&rest, '-'))
            high = next_literal(&rest);
        is_found |= is_within(point, low, high);
        if (take(&rest, ']')) {
            *pattern = rest;
            *matches = is_found != is_negated;
            return true;
        }
    }
    return false;
}

static bool take_match(struct text *pattern, uint32_t point)
{
    bool matches = true;
    if (take(pattern, '?') || take_set(pattern, point, &matches))
        return matches;
    return pattern->len && folded(next_literal(pattern)) == folded(point);
}

bool wildcard_matches(struct text pattern, struct text name)
{
    /* Whoever writes `report[1].csv` is likely to mean the file of that very name. */
    if (memchr(pattern.data, '[', pattern.len) && text_same_name(pattern, name))
        return true;
    struct text after_star = {0}, retry = {0};
    while (name.len) {
        if (take(&pattern, '*')) {
            after_star = pattern;
            retry = name;
        } else if (!take_match(&pattern, utf8_next(&name))) {
            if (!retry.len)
                return false;
            utf8_next(&retry);
            pattern = after_star;
            name = retry;
        }
    }
    while (take(&pattern, '*'))
        continue;
    return pattern.len == 0;
}

static bool is_wildcard(uint32_t point)
{
    return point == '*' || point == '?' || point == '[';
}

bool wildcard_is_open(struct text pattern)
{
    for (size_t at = 0; at < pattern.len; at += 1 + (pattern.data[at] == '\\'))
        if (is_wildcard((uint8_t)pattern.data[at]))
            return true;
    return false;
}

void wildcard_escape(struct text name, struct buf *pattern)
{
    while (name.len) {
        char bytes[4];
        uint32_t point = utf8_next(&name);
        if (is_wildcard(point) || point == '\\')
            buf_add_char(pattern, '\\');
        buf_add(pattern, bytes, utf8_put(bytes, point < UTF8_STRAY ? point : '?'));
    }
}
