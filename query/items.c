#include "query/items.h"

#include "base/util.h"
#include "expr/token.h"

static struct text between(const char *start, const char *end)
{
    return (struct text){start, (size_t)(end - start)};
}

bool query_next_item(struct text *list, char separator, struct text *item)
{
    if (!list->data)
        return false;
    struct text rest = *item = *list;
    *list = (struct text){NULL, 0};
    size_t depth = 0;
    for (struct token token; (token = token_scan(&rest)).kind != TOKEN_END;) {
        const char *at = memchr(token.text.data, separator, token.text.len);
        if (at && !depth && token.kind == TOKEN_SYMBOL) {
            *list = between(at + 1, item->data + item->len);
            *item = between(item->data, at);
            break;
        }
        depth += token_is(&token, "(");
        depth -= depth && token_is(&token, ")");
    }
    return true;
}

char *query_unquoted(struct arena *arena, struct text name)
{
    struct text rest = name;
    struct token token = token_scan(&rest);
    return rest.len ? arena_copy(arena, name.data, name.len)
                    : (char *)token_contents(arena, &token).data;
}

int query_split_list(struct arena *arena, const char *text, struct query_list *list,
                     struct error *err)
{
    *list = (struct query_list){.text = text};
    for (struct text rest = {text, text ? strlen(text) : 0}, item;
         query_next_item(&rest, ',', &item);) {
        if (!(list->items = arena_extend(arena, list->items, list->count, sizeof item)))
            return fail_memory(err);
        list->items[list->count++] = text_trim(item);
    }
    return 0;
}

/* A name that is given may also be a whole number, or hold a sign such as ∑. */
static bool is_part_of_name(struct token token)
{
    return token.kind == TOKEN_WORD || (token.kind == TOKEN_SYMBOL && (*token.text.data & 0x80)) ||
           (token.kind == TOKEN_NUMBER && !memchr(token.text.data, '.', token.text.len) &&
            !memchr(token.text.data, '-', token.text.len));
}

/* Takes `NAME=` off a trimmed item, if it starts so. */
static bool take_name(struct text *item, struct text *name)
{
    struct text rest = *item;
    struct token token = token_scan(&rest);
    bool is_name = is_part_of_name(token) || (token.kind == TOKEN_NAME && token.text.len > 2);
    *name = token.text;
    while (is_part_of_name(token = token_scan(&rest)) && name->data[name->len] != ' ')
        *name = between(name->data, rest.data);
    if (!is_name || !token_is(&token, "="))
        return false;
    *item = text_trim(rest);
    return true;
}

int query_split_term(struct arena *arena, struct text item, struct query_term *term,
                     struct error *err)
{
    struct text name;
    *term = (struct query_term){.whole = item = text_trim(item)};
    if (take_name(&item, &name) && !(term->name = query_unquoted(arena, name)))
        return fail_memory(err);
    if (term->name && text_ends_with(text_trim(text_of(term->name)), "@label"))
        return fail(err, EINVAL, "'%s' would be taken for a column of labels",
                    text_shown(text_of(term->name)).string);
    return (term->expression = arena_copy(arena, item.data, item.len)) ? 0 : fail_memory(err);
}

const char *join_kind_name(enum join_kind kind)
{
    static const char *const NAMES[] = {"join", "inner", "left", "semi", "anti", "union"};
    return NAMES[kind];
}

static int add_join_keys(struct arena *arena, struct text keys, struct query_join *join,
                         struct error *err)
{
    for (struct text pair, ours; query_next_item(&keys, ',', &pair);) {
        if (!(join->keys = arena_extend(arena, join->keys, join->key_count, sizeof *join->keys)))
            return fail_memory(err);
        query_next_item(&pair, '=', &ours);
        join->keys[join->key_count++] = (struct join_key){ours, pair.data ? pair : ours};
    }
    return 0;
}

/* A table's name may have brackets too, so the keys are in the last pair. */
int query_split_join(struct arena *arena, enum join_kind kind, const char *value,
                     struct query_join *join, struct error *err)
{
    struct text text = text_trim(text_of(value)), keys = {text.data, 0}, rest = text, before;
    *join = (struct query_join){.kind = kind};
    if (kind == JOIN_UNION)
        return (join->name = query_unquoted(arena, text)) ? 0 : fail_memory(err);
    while (query_next_item(&rest, '(', &before) && rest.data)
        if (query_next_item(&rest, ')', &keys) && !rest.data)
            keys.len -= text_ends_with(keys, ")"); /* a heading in it has a lone bracket */
    if (!keys.len || keys.data == text.data + 1 || !text_ends_with(text, ")") ||
        keys.data + keys.len + 1 != text.data + text.len)
        return fail(err, EINVAL, "%s must be NAME(key) or NAME(key=theirs), not '%s'",
                    join_kind_name(kind), text_shown(text).string);
    join->name = query_unquoted(arena, text_trim(between(text.data, keys.data - 1)));
    return join->name ? add_join_keys(arena, keys, join, err) : fail_memory(err);
}
