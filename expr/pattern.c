#include "expr/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum {
    MATCH_LIMIT = 10000000,
    IMPATIENT_LIMIT = 10000,
    STEPS_PER_BYTE = 8,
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

static bool prepare(struct matcher *matcher)
{
    if (!matcher->context)
        matcher->context = pcre2_match_context_create(NULL);
    if (!matcher->context)
        return false;
    pcre2_set_match_limit(matcher->context, MATCH_LIMIT);
    pcre2_set_heap_limit(matcher->context, MOST_STACK >> 10);
    matcher->data = pcre2_match_data_create(1, NULL);
    return matcher->data;
}

static int run(const struct pattern *pattern, struct matcher *matcher, struct text subject)
{
    const pcre2_code *code =
        pattern->for_ascii && text_is_ascii(subject) ? pattern->for_ascii : pattern->code;
    return (pattern->jit ? pcre2_jit_match : pcre2_match)(
        code, (PCRE2_SPTR)subject.data, subject.len, 0, 0, matcher->data, matcher->context);
}

enum match pattern_match(const struct pattern *pattern, struct matcher *matcher,
                         struct text subject)
{
    if (!matcher->data && !prepare(matcher))
        return MATCH_NO_MEMORY;
    if (matcher->impatient) {
        size_t steps = IMPATIENT_LIMIT + STEPS_PER_BYTE * subject.len;
        pcre2_set_match_limit(matcher->context,
                              steps < MATCH_LIMIT ? (uint32_t)steps : MATCH_LIMIT);
    }
    int result = run(pattern, matcher, subject);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT && !matcher->stack) {
        matcher->stack = pcre2_jit_stack_create(FIRST_STACK, MOST_STACK, NULL);
        if (!matcher->stack)
            return MATCH_NO_MEMORY;
        pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
        result = run(pattern, matcher, subject);
    }
    if (result >= PCRE2_ERROR_NOMATCH)
        return result >= 0 ? MATCH_YES : MATCH_NO;
    if (result == PCRE2_ERROR_NOMEMORY)
        return MATCH_NO_MEMORY;
    matcher->impatient = true;
    return MATCH_PAST_LIMIT;
}

void matcher_free(struct matcher *matcher)
{
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
    pcre2_jit_stack_free(matcher->stack);
    *matcher = (struct matcher){0};
}
