/* The functions of text. */
#include "base/cursor.h"
#include "base/util.h"
#include "expr/function_kinds.h"

bool text_holds(struct text text, struct text part, enum text_place place)
{
    if (part.len > text.len)
        return false;
    if (place == PLACE_ANYWHERE)
        return memmem(text.data, text.len, part.data, part.len);
    return !memcmp(text.data + (place == PLACE_END ? text.len - part.len : 0), part.data, part.len);
}

CALL(contains)
{
    return value_of_truth(text_holds(text_in(&args[0]), text_in(&args[1]), PLACE_ANYWHERE));
}

CALL(starts_with)
{
    return value_of_truth(text_holds(text_in(&args[0]), text_in(&args[1]), PLACE_START));
}

CALL(ends_with)
{
    return value_of_truth(text_holds(text_in(&args[0]), text_in(&args[1]), PLACE_END));
}

CALL(lower)
{
    value_map(space, &args[0], unicode_lower);
    return args[0];
}

CALL(upper)
{
    value_map(space, &args[0], unicode_upper);
    return args[0];
}

CALL(trim)
{
    return with_text(args[0], text_trim(text_in(&args[0])));
}

CALL(force_text)
{
    struct value text = with_text(args[0], text_in(&args[0]));
    text.kind = VALUE_TEXT;
    text.cell.flags |= CELL_TEXT;
    return text;
}

static int64_t count_points(struct text text)
{
    int64_t points = 0;
    for (; text.len; points++)
        utf8_next(&text);
    return points;
}

/* The code points from `start` up to `end`, counted from 0. Either may lie outside the text. */
static struct value slice(struct value value, int64_t start, int64_t end)
{
    struct text rest = text_in(&value);
    int64_t at = 0;
    for (; at < start && rest.len; at++)
        utf8_next(&rest);
    struct text from = rest;
    for (; at < end && rest.len; at++)
        utf8_next(&rest);
    return with_text(value, (struct text){from.data, from.len - rest.len});
}

CALL(length)
{
    return value_of_whole(count_points(text_in(&args[0])));
}

CALL(left)
{
    return slice(args[0], 0, whole_in(&args[1]));
}

CALL(right)
{
    return slice(args[0], count_points(text_in(&args[0])) - whole_in(&args[1]), INT64_MAX);
}

CALL(substr)
{
    int64_t start = whole_in(&args[1]);
    start += start < 0 ? count_points(text_in(&args[0])) : -1;
    return slice(args[0], start, count > 2 ? start + whole_in(&args[2]) : INT64_MAX);
}

/* Gives the length of the result, which it writes if there is an `out`. */
static size_t substitute(struct text rest, struct text old, struct text new, char *out)
{
    size_t len = 0;
    for (const char *found; (found = memmem(rest.data, rest.len, old.data, old.len));) {
        struct text before = cursor_skip(&rest, (size_t)(found - rest.data));
        if (out)
            memcpy(mempcpy(out + len, before.data, before.len), new.data, new.len);
        len += before.len + new.len;
        cursor_skip(&rest, old.len);
    }
    if (out)
        memcpy(out + len, rest.data, rest.len);
    return len + rest.len;
}

CALL(replace)
{
    struct text whole = text_in(&args[0]);
    struct text old = text_in(&args[1]);
    struct text new = text_in(&args[2]);
    if (!old.len)
        return args[0];
    char *room = value_room(space, substitute(whole, old, new, NULL), &args[0]);
    if (room)
        value_set_text(&args[0], (struct text){room, substitute(whole, old, new, room)});
    return args[0];
}

CALL(code)
{
    struct text rest = text_in(&args[0]);
    return rest.len ? value_of_whole(utf8_next(&rest)) : value_null();
}

/* Takes what comes before the next separator, and that too. False if this is the last part. */
static bool take_part(struct text *rest, struct text separator, struct text *part)
{
    const char *found = memmem(rest->data, rest->len, separator.data, separator.len);
    *part = cursor_skip(rest, found ? (size_t)(found - rest->data) : rest->len);
    cursor_skip(rest, found ? separator.len : 0);
    return found;
}

static int64_t count_parts(struct text rest, struct text separator)
{
    int64_t parts = 1;
    for (struct text part; take_part(&rest, separator, &part);)
        parts++;
    return parts;
}

CALL(split_part)
{
    struct text rest = text_in(&args[0]), separator = text_in(&args[1]), part;
    int64_t wanted = whole_in(&args[2]);
    if (wanted < 0)
        wanted += 1 + (separator.len ? count_parts(rest, separator) : count_points(rest));
    if (!separator.len)
        return slice(args[0], wanted - 1, wanted);
    while (wanted > 1 && take_part(&rest, separator, &part))
        wanted--;
    take_part(&rest, separator, &part);
    return wanted == 1 ? with_text(args[0], part) : value_null();
}

const struct function TEXT_FUNCTIONS[] = {
    {"contains", "ff", contains, 2, NODE_CALL, true, PLACE_ANYWHERE},
    {"starts_with", "ff", starts_with, 2, NODE_CALL, true, PLACE_START},
    {"ends_with", "ff", ends_with, 2, NODE_CALL, true, PLACE_END},
    {"lower", "s", lower, 1, .kind = NODE_CALL},
    {"upper", "s", upper, 1, .kind = NODE_CALL},
    {"trim", "s", trim, 1, .kind = NODE_CALL},
    {"length", "s", length, 1, .kind = NODE_CALL},
    {"left", "si", left, 2, .kind = NODE_CALL},
    {"right", "si", right, 2, .kind = NODE_CALL},
    {"substr", "sii", substr, 2, .kind = NODE_CALL},
    {"replace", "ffs", replace, 3, .kind = NODE_CALL},
    {"code", "s", code, 1, .kind = NODE_CALL},
    {"text", "s", force_text, 1, .kind = NODE_CALL},
    {"split_part", "ffo", split_part, 3, .kind = NODE_CALL},
    {0},
};
