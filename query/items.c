#include "query/items.h"

#include "base/suggest.h"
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

/* A table's name may have brackets too, so the keys are in the last pair. */
int query_split_join(struct arena *arena, const char *value, struct query_join *join,
                     struct error *err)
{
    struct text text = text_trim(text_of(value)), keys = {text.data, 0}, rest = text, before;
    while (query_next_item(&rest, '(', &before) && rest.data)
        if (query_next_item(&rest, ')', &keys) && !rest.data)
            keys.len -= text_ends_with(keys, ")"); /* a heading in it has a lone bracket */
    if (!keys.len || keys.data == text.data + 1 || !text_ends_with(text, ")") ||
        keys.data + keys.len + 1 != text.data + text.len)
        return fail(err, EINVAL, "join must be NAME(key) or NAME(key=theirs), not '%s'",
                    text_shown(text).string);
    join->name = query_unquoted(arena, text_trim(between(text.data, keys.data - 1)));
    query_next_item(&keys, '=', &join->ours);
    join->theirs = keys.data ? keys : join->ours;
    return join->name ? 0 : fail_memory(err);
}

static const char *const AGGREGATES[AGG_NONE] = {"count", "count_distinct", "sum",   "avg", "min",
                                                 "max",   "median",         "stddev"};

static enum aggregate_function aggregate_named(struct text name)
{
    enum aggregate_function function = 0;
    while (function < AGG_NONE && !text_same_name(name, text_of(AGGREGATES[function])))
        function++;
    return function;
}

static int no_aggregate(struct text name, struct error *err)
{
    static const struct synonym synonyms[] = {{"mean", "avg"},
                                              {"average", "avg"},
                                              {"total", "sum"},
                                              {"minimum", "min"},
                                              {"maximum", "max"},
                                              {"sd", "stddev"},
                                              {"std", "stddev"},
                                              {"stddev_samp", "stddev"},
                                              {"n", "count"},
                                              {"nunique", "count_distinct"},
                                              {"n_distinct", "count_distinct"},
                                              {"distinct", "count_distinct"},
                                              {"stddev_pop", NULL},
                                              {"stdevp", NULL},
                                              {"countif", NULL},
                                              {"mad", NULL}};
    struct suggestion suggestion = suggestion_for(name);
    suggestion_translate(&suggestion, synonyms, COUNT_OF(synonyms));
    for (size_t i = 0; i < AGG_NONE; i++)
        suggestion_offer_function(&suggestion, AGGREGATES[i]);
    return fail(err, EINVAL, "no aggregate '%s'%s", text_shown(name).string,
                *suggestion.hint
                    ? suggestion.hint
                    : "; use count, count_distinct, sum, avg, min, max, median or stddev");
}

static int add_call(struct arena *arena, const struct query_term *term,
                    struct query_aggregates *aggregates, struct error *err)
{
    struct text rest = text_of(term->expression), name, argument, first;
    query_next_item(&rest, '(', &name);
    if (!query_next_item(&rest, ')', &argument) || !name.len || !rest.data || rest.len)
        return fail(err, EINVAL, "'%s' is not one aggregate, such as count() or total=sum(x)",
                    text_shown(term->whole).string);
    struct query_aggregate call = {aggregate_named(name), term->name, term->expression, NULL};
    if (call.function == AGG_NONE)
        return no_aggregate(text_trim(name), err);
    rest = argument = text_trim(argument);
    bool is_absent = !argument.len || text_equal(argument, text_of("*"));
    query_next_item(&rest, ',', &first);
    if (rest.data || (is_absent && call.function != AGG_COUNT))
        return fail(err, EINVAL, "%s takes one column or expression", AGGREGATES[call.function]);
    aggregates->items = arena_extend(arena, aggregates->items, aggregates->count, sizeof call);
    if (!aggregates->items ||
        (!is_absent && !(call.argument = arena_copy(arena, argument.data, argument.len))))
        return fail_memory(err);
    aggregates->items[aggregates->count++] = call;
    return 0;
}

int query_add_aggregate(struct arena *arena, struct text item, struct query_aggregates *aggregates,
                        struct error *err)
{
    struct query_term term;
    int rc = query_split_term(arena, item, &term, err);
    term.name = term.name ? term.name : term.expression;
    return rc ? rc : add_call(arena, &term, aggregates, err);
}

int query_add_called(struct arena *arena, const char *condition,
                     struct query_aggregates *aggregates, struct error *err)
{
    int rc = 0;
    for (struct text rest = text_of(condition), argument; !rc && rest.len;) {
        struct token name = token_scan(&rest);
        struct text after = rest;
        struct token next = token_scan(&after);
        if (aggregate_named(name.text) == AGG_NONE || !token_is(&next, "("))
            continue;
        query_next_item(&after, ')', &argument);
        struct text call = between(name.text.data, after.data ? after.data : rest.data + rest.len);
        struct query_term term = {call, NULL, arena_copy(arena, call.data, call.len)};
        rc = term.expression ? add_call(arena, &term, aggregates, err) : fail_memory(err);
        rest = after;
    }
    return rc;
}
