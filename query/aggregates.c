#include "query/aggregates.h"

#include "base/big.h"
#include "base/suggest.h"
#include "base/util.h"
#include "expr/token.h"

enum { FARTHEST_LAG = 10000, MOST_SHARE_PLACES = 9 };

#define ONE "one column or expression"
#define A_DISTANCE ONE ", and perhaps a number of rows from 1 to 10000"

static const struct signature {
    const char *name;
    enum aggregate_function function;
    unsigned least, most;
    const char *takes;
} SIGNATURES[] = {
    {"count", AGG_COUNT, 0, 1, ONE},
    {"count_distinct", AGG_COUNT_DISTINCT, 1, 1, ONE},
    {"sum", AGG_SUM, 1, 1, ONE},
    {"avg", AGG_AVG, 1, 1, ONE},
    {"mean", AGG_AVG, 1, 1, ONE},
    {"min", AGG_MIN, 1, 1, ONE},
    {"max", AGG_MAX, 1, 1, ONE},
    {"median", AGG_MEDIAN, 1, 1, ONE},
    {"stddev", AGG_STDDEV, 1, 1, ONE},
    {"quantile", AGG_QUANTILE, 2, 2,
     ONE " and a share from 0 to 1 with up to 9 places, as in quantile(x,0.9)"},
    {"first", AGG_FIRST, 1, 1, ONE},
    {"last", AGG_LAST, 1, 1, ONE},
    {"corr", AGG_CORR, 2, 2, "two columns or expressions"},
    {"row_number", WINDOW_ROW_NUMBER, 0, 0, "nothing; give the order with order="},
    {"rank", WINDOW_RANK, 0, 0, "nothing; give the order with order="},
    {"dense_rank", WINDOW_DENSE_RANK, 0, 0, "nothing; give the order with order="},
    {"lag", WINDOW_LAG, 1, 2, A_DISTANCE},
    {"lead", WINDOW_LEAD, 1, 2, A_DISTANCE},
};

static const struct signature *signature_named(struct text name)
{
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++)
        if (text_same_name(name, text_of(SIGNATURES[i].name)))
            return &SIGNATURES[i];
    return NULL;
}

static int no_aggregate(struct text name, bool is_window, struct error *err)
{
    static const struct synonym synonyms[] = {{"average", "avg"},
                                              {"total", "sum"},
                                              {"cumsum", "sum"},
                                              {"minimum", "min"},
                                              {"cummin", "min"},
                                              {"maximum", "max"},
                                              {"cummax", "max"},
                                              {"sd", "stddev"},
                                              {"std", "stddev"},
                                              {"stddev_samp", "stddev"},
                                              {"n", "count"},
                                              {"size", "count"},
                                              {"nunique", "count_distinct"},
                                              {"n_distinct", "count_distinct"},
                                              {"distinct", "count_distinct"},
                                              {"approx_count_distinct", "count_distinct"},
                                              {"percentile", "quantile"},
                                              {"percentile_cont", "quantile"},
                                              {"quantile_cont", "quantile"},
                                              {"approx_quantile", "quantile"},
                                              {"first_value", "first"},
                                              {"any_value", "first"},
                                              {"last_value", "last"},
                                              {"correlation", "corr"},
                                              {"shift", "lag"},
                                              {"cumcount", "row_number"},
                                              {"stddev_pop", NULL},
                                              {"stdevp", NULL},
                                              {"countif", NULL},
                                              {"mad", NULL},
                                              {"cov", NULL}};
    struct suggestion suggestion = suggestion_for(name);
    suggestion_translate(&suggestion, synonyms, COUNT_OF(synonyms));
    for (size_t i = 0; i < COUNT_OF(SIGNATURES); i++)
        if (is_window || SIGNATURES[i].function < WINDOW_ROW_NUMBER)
            suggestion_offer_function(&suggestion, SIGNATURES[i].name);
    return fail(err, EINVAL, "no aggregate '%s'%s", text_shown(name).string,
                *suggestion.hint ? suggestion.hint
                : is_window      ? "; use row_number, rank, dense_rank, lag, lead, or one of agg's"
                            : "; use count, count_distinct, sum, avg, min, max, median, stddev, "
                              "quantile, first, last or corr");
}

static bool read_share(struct text text, struct fraction *share)
{
    struct short_number number;
    if (!number_read_plain((struct cell){text.data, (uint32_t)text.len, 0}, &number) ||
        number.scale > MOST_SHARE_PLACES || number.units < 0 ||
        number.units > SHORT_POWERS[number.scale])
        return false;
    *share = (struct fraction){(uint32_t)number.units, (uint32_t)SHORT_POWERS[number.scale]};
    return true;
}

static bool read_second(struct query_aggregate *call)
{
    uint64_t rows;
    if (!call->other || call->function == AGG_CORR)
        return true;
    if (call->function == AGG_QUANTILE)
        return read_share(text_of(call->other), &call->share);
    const bool fits =
        text_to_count(text_of(call->other), &rows) && rows >= 1 && rows <= FARTHEST_LAG;
    call->distance = fits ? (uint32_t)rows : 0;
    return fits;
}

static int read_arguments(struct arena *arena, const struct signature *signature, struct text list,
                          struct query_aggregate *call, struct error *err)
{

    unsigned count = 0;
    bool is_whole = true;
    if (!list.len || text_equal(list, text_of("*")))
        list.data = NULL;
    for (struct text item; query_next_item(&list, ',', &item); count++) {
        is_whole &= (item = text_trim(item)).len > 0;
        if (count < signature->most &&
            !(*(count ? &call->other : &call->argument) = arena_copy(arena, item.data, item.len)))
            return fail_memory(err);
    }
    return is_whole && count >= signature->least && count <= signature->most && read_second(call)
               ? 0
               : fail(err, EINVAL, "%s takes %s", signature->name, signature->takes);
}

static int append(struct arena *arena, struct query_aggregate call,
                  struct query_aggregates *aggregates, struct error *err)
{
    if (!(aggregates->items =
              arena_extend(arena, aggregates->items, aggregates->count, sizeof call)))
        return fail_memory(err);
    aggregates->items[aggregates->count++] = call;
    return 0;
}

static bool split_call(const char *text, struct text *name, struct text *arguments)
{
    struct text rest = text_of(text);
    query_next_item(&rest, '(', name);
    *name = text_trim(*name);
    return query_next_item(&rest, ')', arguments) && name->len && rest.data && !rest.len;
}

static int add_call(struct arena *arena, const struct query_term *term,
                    struct query_aggregates *aggregates, struct error *err)
{
    struct text name, arguments;
    if (!split_call(term->expression, &name, &arguments))
        return fail(err, EINVAL,
                    "'%s' is not one aggregate, such as count() or total=sum(x), nor an expression "
                    "over some",
                    text_shown(term->whole).string);
    const struct signature *signature = signature_named(name);
    if (!signature)
        return no_aggregate(name, aggregates->is_window, err);
    if (signature->function >= WINDOW_ROW_NUMBER && !aggregates->is_window)
        return fail(err, EINVAL, "%s is for window=, and gives a value for each row",
                    signature->name);
    struct query_aggregate call = {signature->function, term->name, term->expression,
                                   .share = {1, 2}, .distance = 1};
    int rc = read_arguments(arena, signature, text_trim(arguments), &call, err);
    return rc ? rc : append(arena, call, aggregates, err);
}

int query_add_aggregate(struct arena *arena, struct text item, struct query_aggregates *aggregates,
                        struct error *err)
{
    struct query_term term;
    struct text name, arguments;
    const size_t before = aggregates->count;
    int rc = query_split_term(arena, item, &term, err);
    if (rc)
        return rc;
    term.name = term.name ? term.name : term.expression;
    if (!(split_call(term.expression, &name, &arguments) && signature_named(name)))
        rc = query_add_called(arena, term.expression, aggregates, err);
    if (rc || aggregates->count == before)
        return rc ? rc : add_call(arena, &term, aggregates, err);
    return append(arena, (struct query_aggregate){AGG_FORMULA, term.name, .call = term.expression},
                  aggregates, err);
}

int query_add_called(struct arena *arena, const char *expression,
                     struct query_aggregates *aggregates, struct error *err)
{
    int rc = 0;
    for (struct text rest = text_of(expression), argument; !rc && rest.len;) {
        struct token name = token_scan(&rest);
        struct text after = rest;
        struct token next = token_scan(&after);
        if (!signature_named(name.text) || !token_is(&next, "("))
            continue;
        query_next_item(&after, ')', &argument);
        const char *end = after.data ? after.data : rest.data + rest.len;
        struct text call = {name.text.data, (size_t)(end - name.text.data)};
        struct query_term term = {call, NULL, arena_copy(arena, call.data, call.len)};
        rc = term.expression ? add_call(arena, &term, aggregates, err) : fail_memory(err);
        rest = after;
    }
    return rc;
}
