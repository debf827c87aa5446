#include "expr/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/buf.h"
#include "base/cursor.h"
#include "base/fold.h"
#include "base/util.h"

enum {
    /* A limit that grows with the subject keeps a table of hard cells from taking hours. */
    STEPS_PER_BYTE = 1000,
    LEAST_STEPS = 200000,
    MOST_STEPS = 10000000,
    FIRST_STACK = 64 << 10,
    MOST_STACK = 8 << 20,
};

struct pattern {
    pcre2_code *code;
    bool jit;
    pcre2_code *for_ascii; /* optional: the same for ASCII subjects, and faster */
};

static void release_code(void *code)
{
    pcre2_code_free(code);
}

static int explain(int cause, struct text source, struct error *err)
{
    if (cause == PCRE2_ERROR_HEAP_FAILED)
        return fail_memory(err);
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(cause, reason, sizeof reason);
    bool limit =
        cause == PCRE2_ERROR_PATTERN_TOO_LARGE || cause == PCRE2_ERROR_PARENTHESES_NEST_TOO_DEEP;
    return fail(err, limit ? E2BIG : EINVAL, "bad regular expression '%s': %s",
                text_shown(source).string, (const char *)reason);
}

/* Where machine code cannot be made, the interpreter gives the same answers. */
static bool make_machine_code(pcre2_code *code)
{
    size_t size = 0;
    if (pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0)
        pcre2_pattern_info(code, PCRE2_INFO_JITSIZE, &size);
    return size > 0;
}

/* Classes such as \w take twice as long by Unicode's tables. On ASCII both mean the same, but for
 * POSIX classes and options in the pattern. */
static int add_ascii_form(struct pattern *pattern, struct arena *arena, struct text source,
                          uint32_t flags, struct error *err)
{
    if (!text_is_ascii(source) || !memchr(source.data, '\\', source.len) ||
        memmem(source.data, source.len, "[:", 2) || memmem(source.data, source.len, "(*", 2))
        return 0;
    int cause;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)source.data, source.len,
                                     flags & ~(PCRE2_UTF | PCRE2_UCP), &cause, &offset, NULL);
    if (code && make_machine_code(code))
        pattern->for_ascii = code;
    return arena_defer(arena, release_code, code, err);
}

int pattern_compile(struct arena *arena, struct text source, unsigned options,
                    const struct pattern **pattern, struct error *err)
{
    struct pattern *made = ARENA_NEW(arena, struct pattern, 1);
    if (!made)
        return fail_memory(err);
    uint32_t flags = PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C |
                     (options & PATTERN_CASELESS ? PCRE2_CASELESS : 0);
    int cause;
    PCRE2_SIZE offset;
    made->code = pcre2_compile((PCRE2_SPTR)source.data, source.len, flags, &cause, &offset, NULL);
    if (!made->code)
        return explain(cause, source, err);
    made->jit = (options & PATTERN_JIT) && make_machine_code(made->code);
    *pattern = made;
    int rc = arena_defer(arena, release_code, made->code, err);
    return rc || !made->jit ? rc : add_ascii_form(made, arena, source, flags, err);
}

/* What lies beyond ASCII at the start, with the letter before it, which may bear its accent. */
static size_t foldable_prefix(struct text source)
{
    size_t first = ascii_letter(*source.data), end = first;
    while (end < source.len && (source.data[end] & 0x80))
        end++;
    return end > first ? end : 0;
}

/* Folding can give punctuation, such as `*` for a wide star, which must stay literal. */
static void add_folded(struct buf *folded, struct arena *arena, struct text part)
{
    size_t size = fold_room(part);
    void *room = size == SIZE_MAX ? NULL : arena_alloc(arena, size);
    folded->failed |= !room && size != SIZE_MAX;
    part = room ? fold_text(part, FOLD_CASE, room) : part;
    for (const char *at = part.data; at < part.data + part.len; at++) {
        if (!(*at & 0x80) && !ascii_letter(*at) && !ascii_digit(*at))
            buf_add_char(folded, '\\');
        buf_add_char(folded, *at);
    }
}

/* ASCII is left to the caseless match, since `\W` is not `\w`. */
static void fold_source(struct buf *folded, struct arena *arena, struct text source)
{
    while (source.len) {
        bool is_escape = *source.data == '\\' && source.len > 1;
        size_t len = foldable_prefix(source);
        if (len)
            add_folded(folded, arena, cursor_skip(&source, len));
        else if (is_escape && (source.data[1] & 0x80))
            cursor_skip(&source, 1);
        else
            buf_add(folded, cursor_skip(&source, 1 + is_escape).data, 1 + is_escape);
    }
}

int pattern_compile_folded(struct arena *arena, struct text source, unsigned options,
                           const struct pattern **pattern, struct error *err)
{
    *pattern = NULL;
    if (text_is_ascii(source))
        return 0;
    struct buf folded = {0};
    fold_source(&folded, arena, source);
    int rc = buf_check(&folded, err);
    if (!rc && folded.len)
        rc = pattern_compile(arena, (struct text){folded.data, folded.len},
                             options | PATTERN_CASELESS, pattern, err);
    buf_free(&folded);
    return rc == ENOMEM ? rc : 0;
}

uint32_t pattern_group_count(const struct pattern *pattern)
{
    uint32_t count = 0;
    pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &count);
    return count;
}

static bool prepare(struct matcher *matcher)
{
    if (!matcher->context && (matcher->context = pcre2_match_context_create(NULL)))
        pcre2_set_heap_limit(matcher->context, MOST_STACK >> 10);
    return matcher->context;
}

struct search search_begin(const struct pattern *pattern, struct matcher *matcher,
                           struct text subject)
{
    return (struct search){pattern, matcher, subject,
                           .is_ascii = pattern->for_ascii && text_is_ascii(subject)};
}

static int run(const struct search *search)
{
    const struct pattern *pattern = search->pattern;
    return (pattern->jit ? pcre2_jit_match : pcre2_match)(
        search->is_ascii ? pattern->for_ascii : pattern->code, (PCRE2_SPTR)search->subject.data,
        search->subject.len, search->from, search->options, search->data, search->matcher->context);
}

static inline enum match find(const struct search *search)
{
    struct matcher *matcher = search->matcher;
    if (!search->data || !prepare(matcher))
        return MATCH_NO_MEMORY;
    size_t steps = MIN(LEAST_STEPS + STEPS_PER_BYTE * search->subject.len, MOST_STEPS);
    pcre2_set_match_limit(matcher->context, (uint32_t)steps);
    int result = run(search);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT && !matcher->stack) {
        matcher->stack = pcre2_jit_stack_create(FIRST_STACK, MOST_STACK, NULL);
        if (!matcher->stack)
            return MATCH_NO_MEMORY;
        pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
        result = run(search);
    }
    if (result >= PCRE2_ERROR_NOMATCH)
        return result >= 0 ? MATCH_YES : MATCH_NO;
    return result == PCRE2_ERROR_NOMEMORY ? MATCH_NO_MEMORY : MATCH_PAST_LIMIT;
}

enum match pattern_match(const struct pattern *pattern, struct matcher *matcher,
                         struct text subject)
{
    if (!matcher->data)
        matcher->data = pcre2_match_data_create(1, NULL);
    struct search search = search_begin(pattern, matcher, subject);
    search.data = matcher->data;
    enum match found = find(&search);
    /* The interpreter keeps its heap in there, and one that has grown meets its limit elsewhere. */
    if (!pattern->jit) {
        pcre2_match_data_free(matcher->data);
        matcher->data = NULL;
    }
    return found;
}

enum match search_next(struct search *search)
{
    if (!search->data)
        search->data = pcre2_match_data_create(pattern_group_count(search->pattern) + 1, NULL);
    enum match found = find(search);
    if (found != MATCH_YES)
        return found;
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(search->data);
    bool is_stuck = ends[0] >= ends[1] || ends[1] == search->from;
    search->options = PCRE2_NO_UTF_CHECK | (is_stuck ? PCRE2_NOTEMPTY_ATSTART : 0);
    search->from = ends[1];
    return found;
}

struct text search_group(const struct search *search, uint32_t group)
{
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(search->data) + 2 * (size_t)group;
    if (ends[0] == PCRE2_UNSET || ends[0] > ends[1])
        return (struct text){search->subject.data + search->from, 0};
    return (struct text){search->subject.data + ends[0], ends[1] - ends[0]};
}

void search_end(struct search *search)
{
    pcre2_match_data_free(search->data);
}

void matcher_free(struct matcher *matcher)
{
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
    pcre2_jit_stack_free(matcher->stack);
    *matcher = (struct matcher){0};
}
