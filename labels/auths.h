/* A set of authorisations. All zeros is the empty set. */
#pragma once

#include "base/arena.h"
#include "base/digest.h"
#include "base/text.h"
#include "labels/token_set.h"

enum { LONGEST_TOKEN = 1024 }; /* of those that are granted or computed */

struct auths {
    struct text *tokens; /* sorted and distinct; each has a NUL after it */
    size_t count;
    bool holds_all;                  /* every token there could be; never a reader's */
    const struct token_set *granted; /* those that tables of grants add; or NULL */
    bool lacks_grants;               /* such a table could not be read */
};

/* Copies the tokens, which are raw: neither quoted nor escaped. They may come in any order. */
int auths_add_many(struct auths *auths, struct arena *arena, const struct text *tokens,
                   size_t count, struct error *err);
/* Adds each of `a,b,"c,d"`. An empty list adds none. EINVAL if it is malformed. */
int auths_parse(struct auths *auths, struct arena *arena, const char *list, struct error *err);
bool auths_has(const struct auths *auths, struct text token);
/* Whether any of them starts so. */
bool auths_has_prefix(const struct auths *auths, struct text prefix);
/* For a list of them all: the granted ones come last, and may repeat an earlier one. */
size_t auths_count(const struct auths *auths);
struct text auths_at(const struct auths *auths, size_t number);
bool auths_equal(const struct auths *a, const struct auths *b);
void auths_digest(const struct auths *auths, struct digester *digester);
/* As auths_has(), for what stands between the quotes of a well-formed token. */
bool auths_has_escaped(const struct auths *auths, struct text escaped);
/* Adds copies of all of `more`, which has no grants. */
int auths_add_all(struct auths *auths, struct arena *arena, const struct auths *more,
                  struct error *err);
