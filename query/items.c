/* What is inside the values of a query: lists, names and quotes. */
#include "base/cursor.h"
#include "query/query.h"

size_t query_closing_quote(struct text text, size_t at)
{
    if (text.data[at] != '\'' && text.data[at] != '"')
        return at;
    const char *end = memchr(text.data + at + 1, text.data[at], text.len - at - 1);
    return end ? (size_t)(end - text.data) : at;
}

bool query_next_item(struct text *list, char separator, struct text *item)
{
    if (!list->data)
        return false;
    size_t at = 0;
    for (size_t depth = 0; at < list->len && (depth || list->data[at] != separator); at++) {
        if (list->data[at] == '(')
            depth++;
        else if (list->data[at] == ')' && depth)
            depth--;
        else
            at = query_closing_quote(*list, at);
    }
    *item = (struct text){list->data, at};
    *list = at < list->len ? (struct text){list->data + at + 1, list->len - at - 1}
                           : (struct text){NULL, 0};
    return true;
}

static bool is_quoted(struct text name)
{
    return name.len >= 2 && (name.data[0] == '"' || name.data[0] == '\'') &&
           name.data[name.len - 1] == name.data[0];
}

char *query_unquoted(struct arena *arena, struct text name)
{
    char *plain = arena_copy(arena, name.data, name.len);
    if (!plain || !is_quoted(name))
        return plain;
    size_t len = 0;
    for (size_t at = 1; at + 1 < name.len; at += 1 + (name.data[at] == name.data[0]))
        plain[len++] = name.data[at];
    plain[len] = '\0';
    return plain;
}

static bool is_name(struct text name)
{
    if (is_quoted(name))
        return name.data[0] == '"' && name.len > 2;
    for (size_t at = 0; at < name.len; at++)
        if (!ascii_letter(name.data[at]) && !ascii_digit(name.data[at]) && name.data[at] != '_' &&
            (uint8_t)name.data[at] < 0x80)
            return false;
    return name.len > 0;
}

int query_split_named(struct arena *arena, struct text item, const char **name,
                      const char **expression, struct error *err)
{
    struct text rest = item, before;
    *name = NULL;
    if (query_next_item(&rest, '=', &before) && rest.data && is_name(text_trim(before))) {
        if (!(*name = query_unquoted(arena, text_trim(before))))
            return fail_memory(err);
        if (text_ends_with(text_trim(text_of(*name)), "@label"))
            return fail(err, EINVAL, "'%s' would be taken for a column of labels",
                        text_shown(text_of(*name)).string);
        item = rest;
    }
    item = text_trim(item);
    return (*expression = arena_copy(arena, item.data, item.len)) ? 0 : fail_memory(err);
}

/* Where the last bracket that is inside no other opens; the text's length if there is none. */
static size_t last_bracket(struct text text)
{
    size_t found = text.len;
    for (size_t at = 0, depth = 0; at < text.len; at++) {
        if (text.data[at] == '(' && depth++ == 0)
            found = at;
        else if (text.data[at] == ')' && depth)
            depth--;
        else
            at = query_closing_quote(text, at);
    }
    return found;
}

int query_split_join(struct arena *arena, const char *value, struct query_join *join,
                     struct error *err)
{
    struct text text = text_trim(text_of(value));
    size_t open = last_bracket(text);
    if (open == 0 || open + 2 >= text.len || text.data[text.len - 1] != ')')
        return fail(err, EINVAL, "join must be NAME(key) or NAME(key=theirs), not '%s'",
                    text_shown(text).string);
    struct text keys = {text.data + open + 1, text.len - open - 2};
    query_next_item(&keys, '=', &join->ours);
    join->theirs = keys.data ? keys : join->ours;
    join->name = query_unquoted(arena, text_trim((struct text){text.data, open}));
    return join->name ? 0 : fail_memory(err);
}
