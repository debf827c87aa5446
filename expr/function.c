/* Finds a function by its name, and converts its arguments. */
#include "base/suggest.h"
#include "base/util.h"
#include "expr/function_kinds.h"

/* The evaluator has these, since a null argument does not decide them. */
static const struct function CHOICES[] = {
    {"concat", NULL, NULL, 1, .kind = NODE_CONCAT},
    {"coalesce", NULL, NULL, 1, .kind = NODE_COALESCE},
    {"if", "???", NULL, 2, .kind = NODE_IF},
    {0},
};

static const struct function *const KINDS[] = {NUMBER_FUNCTIONS, TEXT_FUNCTIONS, PATTERN_FUNCTIONS,
                                               TIME_FUNCTIONS, CHOICES};

static const struct synonym SYNONYMS[] = {
    {"len", "length"},
    {"strlen", "length"},
    {"char_length", "length"},
    {"substring", "substr"},
    {"mid", "substr"},
    {"strip", "trim"},
    {"lcase", "lower"},
    {"tolower", "lower"},
    {"ucase", "upper"},
    {"toupper", "upper"},
    {"ifnull", "coalesce"},
    {"nvl", "coalesce"},
    {"iif", "if"},
    {"str", "text"},
    {"float", "number"},
    {"date_trunc", "bucket"},
    {"dayofweek", "weekday"},
    {"regexp_replace", "regex_replace"},
    {"re_sub", "regex_replace"},
    {"gsub", "regex_replace"},
    {"sub", "regex_replace"},
    {"regexp_extract", "extract"},
    {"regex_extract", "extract"},
    {"regexp_substr", "extract"},
    {"str_extract", "extract"},
    {"split", "split_part"},
    {"str_split", "split_part"},
    {"string_split", "split_part"},
    {"substring_index", "split_part"},
    {"datediff", "date_diff"},
    {"date_sub", "date_diff"},
    {"datesub", "date_diff"},
    {"timestampdiff", "date_diff"},
    {"age", "date_diff"},
    {"dateadd", "date_add"},
    {"timestampadd", "date_add"},
    {"add_months", "date_add"},
    {"timedelta", "date_add"},
    {"dateoffset", "date_add"},
    {"strptime", "parse_time"},
    {"try_strptime", "parse_time"},
    {"to_datetime", "parse_time"},
    {"to_date", "parse_time"},
    {"to_timestamp", "parse_time"},
    {"str_to_date", "parse_time"},
    {"ceiling", "ceil"},
    {"power", "pow"},
    {"exp", "pow"},
    {"log", "ln"},
    {"log10", "ln"},
    {"log2", "ln"},
    {"to_numeric", "number"},
    {"to_number", "number"},
    {"current_date", "today"},
    {"current_timestamp", "today"},
    {"curdate", "today"},
    {"getdate", "today"},
    {"now", "today"},
    {"divide", "div"},
    {"safe_divide", "div"},
    {"truediv", "div"},
    {"startswith", "starts_with"},
    {"endswith", "ends_with"},
    {"fillna", "coalesce"},
    {"time_bucket", "bucket"},
    {"isodow", "weekday"},
    {"date_part", "year"},
    {"datepart", "year"},
    {"where", "if"},
    {"mode", NULL},
    {"days", NULL},
};

/* What takes many rows, with a call of ours that does it. No function is what was meant. */
static const struct synonym AGGREGATES[] = {
    {"count", "count(x)"},
    {"count_distinct", "count_distinct(x)"},
    {"nunique", "count_distinct(x)"},
    {"sum", "sum(x)"},
    {"avg", "avg(x)"},
    {"mean", "mean(x)"},
    {"average", "mean(x)"},
    {"min", "min(x)"},
    {"max", "max(x)"},
    {"median", "median(x)"},
    {"stddev", "stddev(x)"},
    {"std", "stddev(x)"},
    {"stddev_samp", "stddev(x)"},
    {"quantile", "quantile(x,0.9)"},
    {"quantile_cont", "quantile(x,0.9)"},
    {"percentile", "quantile(x,0.9)"},
    {"percentile_cont", "quantile(x,0.9)"},
    {"first", "first(x)"},
    {"first_value", "first(x)"},
    {"last", "last(x)"},
    {"last_value", "last(x)"},
    {"corr", "corr(x,y)"},
};

static const struct synonym WINDOWS[] = {
    {"row_number", "row_number()"},
    {"cumcount", "row_number()"},
    {"rank", "rank()"},
    {"dense_rank", "dense_rank()"},
    {"lag", "lag(x)"},
    {"shift", "lag(x)"},
    {"lead", "lead(x)"},
    {"cumsum", "sum(x)"},
    {"cummin", "min(x)"},
    {"cummax", "max(x)"},
};

static const char *translate(struct text name, const struct synonym *synonyms, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_same_name(name, text_of(synonyms[i].theirs)))
            return synonyms[i].ours;
    return NULL;
}

static int fail_missing(struct text name, struct error *err)
{
    const char *call = translate(name, AGGREGATES, COUNT_OF(AGGREGATES));
    if (call)
        return fail(err, EINVAL, "no function '%s'; an aggregate goes in agg, as in agg=%s",
                    text_shown(name).string, call);
    if ((call = translate(name, WINDOWS, COUNT_OF(WINDOWS))))
        return fail(err, EINVAL,
                    "no function '%s'; a window function goes in window, as in window=w=%s&order=y",
                    text_shown(name).string, call);
    struct suggestion suggestion = suggestion_for(name);
    suggestion_translate(&suggestion, SYNONYMS, COUNT_OF(SYNONYMS));
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        for (const struct function *function = KINDS[i]; function->name; function++)
            suggestion_offer_function(&suggestion, function->name);
    return fail(err, EINVAL, "no function '%s'%s", text_shown(name).string, suggestion.hint);
}

int function_find(struct text name, const struct function **function, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        for (*function = KINDS[i]; (*function)->name; ++*function)
            if (text_same_name(name, text_of((*function)->name)))
                return 0;
    return fail_missing(name, err);
}

static int check_count(const struct function *function, uint32_t count, struct error *err)
{
    size_t most = function->parameters ? strlen(function->parameters) : SIZE_MAX;
    if (count >= function->least && count <= most)
        return 0;
    size_t bound = count < function->least ? function->least : most;
    const char *side = count < function->least ? "at least " : "at most ";
    return fail(err, EINVAL, "%s takes %s%zu argument%s, not %u", function->name,
                function->least == most ? "" : side, bound, bound == 1 ? "" : "s", count);
}

int function_bind(struct arena *arena, struct node *call, const struct expr_scope *scope,
                  struct error *err)
{
    const struct function *function = call->function;
    if (function == &PSEUDONYM)
        return pseudonym_bind(arena, call, scope->pseudonyms, err);
    int rc = check_count(function, call->count, err);
    if (rc || !function->parameters)
        return rc;
    if (function->kind == NODE_CONSTANT)
        return function_bind_today(arena, call, scope->today, err);
    return strchr(function->parameters, 'p') ? function_bind_pattern(arena, call, err) : 0;
}

/* Clamped to what no text or number reaches, so that sums of these cannot overflow. */
static void to_whole(struct workspace *space, struct value *value)
{
    value_to_number(space, value);
    if (value->kind != VALUE_NUMBER)
        return;
    bool exact;
    int64_t whole = number_units_at(&value->number, 0, &exact);
    int64_t clamped = MAX(-INT32_MAX, MIN(whole, INT32_MAX));
    if (exact || clamped != whole)
        *value = value_of_whole(clamped);
    else
        *value = value_unreadable(space, value, "a whole number");
}

static void to_ordinal(struct workspace *space, struct value *value)
{
    to_whole(space, value);
    if (value->kind == VALUE_NUMBER && !whole_in(value))
        *value = value_unreadable(space, value, "a position: the first is 1, and the last is -1");
}

static void to_interval(struct workspace *space, struct value *value,
                        bool (*reads)(struct text, struct interval *), const char *wanted)
{
    value_to_text(space, value);
    if (value->kind > VALUE_FAULT && !reads(text_in(value), &(struct interval){0}))
        *value = value_unreadable(space, value, wanted);
}

static void to_format(struct workspace *space, struct value *value)
{
    value_to_text(space, value);
    const char *flaw =
        value->kind > VALUE_FAULT ? moment_check_format(text_in(value), &(unsigned){0}) : NULL;
    if (flaw)
        *value = value_fault(space, EINVAL, "the format '%s' %s", text_shown(text_in(value)).string,
                             flaw);
}

/* Text that is all invisible stays as it is, or it would be found in every cell. */
static void to_folded(struct workspace *space, struct value *value)
{
    value_to_text(space, value);
    struct value written = *value;
    value_fold(space, value, FOLD_CASE);
    if (value_is_empty(value))
        *value = written;
}

void function_convert(const struct function *function, uint32_t index, struct workspace *space,
                      struct value *argument)
{
    char parameter = function->parameters[index];
    if (parameter == 'n')
        value_to_number(space, argument);
    else if (parameter == 'i')
        to_whole(space, argument);
    else if (parameter == 't')
        value_to_time(space, argument);
    else if (parameter == 'd')
        value_to_date(space, argument);
    else if (parameter == 'w')
        to_interval(space, argument, interval_read,
                    "a width such as '15m', in s, m, h, d, w, mo or y");
    else if (parameter == 'u')
        to_interval(space, argument, interval_read, "a unit of time: s, m, h, d, w, mo or y");
    else if (parameter == 'a')
        to_interval(space, argument, interval_read_signed,
                    "an amount of time such as '-7d', in s, m, h, d, w, mo or y");
    else if (parameter == 'o')
        to_ordinal(space, argument);
    else if (parameter == 'p')
        value_to_pattern(space, argument);
    else if (parameter == '%')
        to_format(space, argument);
    else if (parameter == 'f' && space->caseless)
        to_folded(space, argument);
    else
        value_to_text(space, argument);
}
