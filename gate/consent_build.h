/* Turns a file of consent records into the volume for one purpose. */
#pragma once

#include "gate/shared.h"
#include "policy/consent.h"

struct consent_source {
    const char *file, *purpose;
    struct column_names optional;
    struct digest name;
};

/* As the file stands now: from the cache, from the store, or built. The caller releases them. */
int consents_get(struct engine *engine, const struct consent_source *source, struct job *job,
                 struct consents **consents, struct error *err);
/* Reads no file's content. */
struct consent_version consents_peek(struct site *site, const struct consent_source *source);
