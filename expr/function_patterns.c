/* The functions that take a regular expression. */
#include "base/buf.h"
#include "base/cursor.h"
#include "base/limits.h"
#include "expr/function_kinds.h"

/* `forms` is a set of these. */
enum { AS_WRITTEN = 1, FOR_RULES = 2 };

static int compile(struct arena *arena, struct value *value, unsigned forms, unsigned options,
                   struct error *err)
{
    struct patterns *made = ARENA_NEW(arena, struct patterns, 1);
    struct text source = text_in(value);
    int rc = made ? 0 : fail_memory(err);
    if (!rc && (forms & AS_WRITTEN))
        rc = pattern_compile(arena, source, options, &made->written, err);
    if (!rc && (forms & FOR_RULES))
        rc = pattern_compile_folded(arena, source, options, &made->folded, err);
    if (!rc && (forms & FOR_RULES) && !made->folded)
        rc = pattern_compile(arena, source, options | PATTERN_CASELESS, &made->folded, err);
    if (!rc)
        *value = (struct value){VALUE_PATTERN, value->column, value->cell, .patterns = made};
    return rc;
}

void value_to_pattern(struct workspace *space, struct value *value)
{
    if (value->kind == VALUE_PATTERN)
        return;
    struct error err;
    value_to_text(space, value);
    if (value->kind > VALUE_FAULT &&
        compile(&space->scratch, value, space->caseless ? FOR_RULES : AS_WRITTEN, 0, &err))
        *value = err.code == ENOMEM ? value_out_of_memory(space)
                                    : value_unreadable(space, value, "a regular expression");
}

static const struct pattern *pattern_in(const struct workspace *space, const struct value *value)
{
    return space->caseless ? value->patterns->folded : value->patterns->written;
}

static bool has_group(const struct workspace *space, const struct value *pattern, int64_t group)
{
    return group >= 0 && group <= pattern_group_count(pattern_in(space, pattern));
}

static struct value no_group(struct workspace *space, const struct value *pattern, int64_t group)
{
    return value_fault(space, EINVAL, "the regular expression '%s' has no group %d",
                       text_shown(text_in(pattern)).string, (int)group);
}

struct value value_of_failed_match(struct workspace *space, enum match failure, struct text source)
{
    if (failure == MATCH_NO_MEMORY)
        return value_out_of_memory(space);
    return value_fault(space, E2BIG, "the regular expression '%s' is past its match limit",
                       text_shown(source).string);
}

CALL(extract)
{
    int64_t group = count > 2 ? whole_in(&args[2]) : 0;
    if (!has_group(space, &args[1], group))
        return no_group(space, &args[1], group);
    struct search search =
        search_begin(pattern_in(space, &args[1]), &space->matcher, text_in(&args[0]));
    enum match found = search_next(&search);
    struct text part = found == MATCH_YES ? search_group(&search, (uint32_t)group) : text_of("");
    search_end(&search);
    if (found > MATCH_YES)
        return value_of_failed_match(space, found, text_in(&args[1]));
    return part.len ? with_text(args[0], part) : value_null();
}

/* False if it has changed the replacement to null or a fault. */
static bool check_replacement(struct workspace *space, const struct value *pattern,
                              struct value *replacement)
{
    struct text text = text_in(replacement);
    for (size_t at = 0; at < text.len; at++) {
        if (text.data[at] != '\\')
            continue;
        char next = cursor_peek(text, ++at);
        if (next == '\\' || (ascii_digit(next) && has_group(space, pattern, next - '0')))
            continue;
        *replacement = ascii_digit(next)
                           ? no_group(space, pattern, next - '0')
                           : value_unreadable(space, replacement,
                                              "a replacement: a backslash goes before a group's "
                                              "digit, or before another backslash");
        return false;
    }
    return true;
}

static void add_replacement(struct buf *out, const struct search *search, struct text text)
{
    for (size_t at = 0; at < text.len && out->len <= MAX_ROW_BYTES; at++) {
        struct text piece = {text.data + at, 1};
        if (text.data[at] == '\\' && text.data[++at] != '\\')
            piece = search_group(search, (uint32_t)(text.data[at] - '0'));
        buf_add(out, piece.data, piece.len);
    }
}

/* It stops soon after the text has become too long. */
static enum match replace_matches(struct search *search, struct text replacement, struct buf *out)
{
    const char *kept = search->subject.data, *end = kept + search->subject.len;
    enum match found = MATCH_NO;
    while (out->len <= MAX_ROW_BYTES && (found = search_next(search)) == MATCH_YES) {
        struct text match = search_group(search, 0);
        buf_add(out, kept, match.data > kept ? (size_t)(match.data - kept) : 0);
        add_replacement(out, search, replacement);
        kept = match.data + match.len;
    }
    buf_add(out, kept, (size_t)(end - kept));
    return out->failed ? MATCH_NO_MEMORY : found;
}

CALL(regex_replace)
{
    if (!check_replacement(space, &args[1], &args[2]))
        return args[2];
    struct search search =
        search_begin(pattern_in(space, &args[1]), &space->matcher, text_in(&args[0]));
    struct buf out = {0};
    enum match found = replace_matches(&search, text_in(&args[2]), &out);
    search_end(&search);
    char *room;
    if (found > MATCH_YES)
        args[0] = value_of_failed_match(space, found, text_in(&args[1]));
    else if ((room = value_room(space, out.len, &args[0])))
        value_set_text(&args[0],
                       (struct text){memcpy(room, out.len ? out.data : "", out.len), out.len});
    buf_free(&out);
    return args[0];
}

/* A wrong group is the author's mistake, which `bad=null` must not take for a bad cell. */
static int try_on_nothing(const struct node *call, struct error *err)
{
    struct workspace space = {0};
    struct value args[] = {{.kind = VALUE_CELL, .cell = EMPTY_CELL},
                           call->operands[1]->constant,
                           call->operands[2]->constant};
    function_convert(call->function, 2, &space, &args[2]);
    struct value result =
        args[2].kind > VALUE_FAULT ? call->function->call(&space, args, 3) : args[2];
    int rc = result.kind == VALUE_FAULT ? fail(err, result.fault->code, "%s: %s",
                                               call->function->name, result.fault->message)
                                        : 0;
    arena_free(&space.scratch);
    matcher_free(&space.matcher);
    return rc;
}

int function_bind_pattern(struct arena *arena, struct node *call, struct error *err)
{
    struct node *source = call->operands[1];
    if (source->kind != NODE_CONSTANT || !source->constant.cell.len)
        return 0;
    int rc = compile(arena, &source->constant, AS_WRITTEN | FOR_RULES, PATTERN_JIT, err);
    if (rc || call->count < 3 || call->operands[2]->kind != NODE_CONSTANT)
        return rc;
    return try_on_nothing(call, err);
}

const struct function PATTERN_FUNCTIONS[] = {
    {"extract", "fpi", extract, 2, .kind = NODE_CALL},
    {"regex_replace", "fps", regex_replace, 3, .kind = NODE_CALL},
    {0},
};
