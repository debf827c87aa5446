/* Regular expressions, by PCRE2. */
#pragma once

#include "base/arena.h"
#include "base/text.h"

struct pattern;

/* One thread's means of matching. All zeros is a new one. */
struct matcher {
    struct pcre2_real_match_data_8 *data;
    struct pcre2_real_match_context_8 *context;
    struct pcre2_real_jit_stack_8 *stack;
};

enum pattern_option { PATTERN_CASELESS = 1, PATTERN_JIT = 2 };
enum match { MATCH_NO, MATCH_YES, MATCH_PAST_LIMIT, MATCH_NO_MEMORY };

int pattern_compile(struct arena *arena, struct text source, unsigned options,
                    const struct pattern **pattern, struct error *err);
/* A caseless pattern for subjects that have been through FOLD_CASE. NULL if the source has nothing
 * to fold, or makes no sense once it is folded, as a range may not. */
int pattern_compile_folded(struct arena *arena, struct text source, unsigned options,
                           const struct pattern **pattern, struct error *err);
/* `subject` must be valid UTF-8. The answer never depends on earlier subjects, which may be hidden.
 */
enum match pattern_match(const struct pattern *pattern, struct matcher *matcher,
                         struct text subject);

/* The matches of a pattern in one subject, from left to right. */
struct search {
    const struct pattern *pattern;
    struct matcher *matcher;
    struct text subject;
    bool is_ascii;
    size_t from;
    uint32_t options;
    struct pcre2_real_match_data_8 *data;
};

struct search search_begin(const struct pattern *pattern, struct matcher *matcher,
                           struct text subject);
enum match search_next(struct search *search);
/* Of the last match, which is itself group 0. It is empty if the group took no part. */
struct text search_group(const struct search *search, uint32_t group);
void search_end(struct search *search);
uint32_t pattern_group_count(const struct pattern *pattern);

void matcher_free(struct matcher *matcher);
