/* JSON Lines as a table. Each line is an object, and each of its keys a field; those of an object
 * within it are `a.b`, and an array is one cell. A block of lines becomes a block of CSV
 * (formats/exact.h) by itself, so blocks can be read in any order, on any thread. */
#pragma once

#include "formats/csv/layout.h"

/* Finds a key's field. Those that the policy names go by any letter case, as all its names do. */
struct json_keys {
    struct arena *arena;
    const char **names;
    uint32_t count, policy_count;
    uint32_t *buckets, bucket_count; /* 1 + a field */
};

int json_keys_open(struct json_keys *keys, struct arena *arena, const struct layout *layout,
                   struct error *err);
/* UINT32_MAX if it has none. */
uint32_t json_keys_find(const struct json_keys *keys, struct text key);
int json_keys_add(struct json_keys *keys, struct text key, struct error *err);

/* As layout_detect(). The fields are those that the policy names, and then the keys at the top of
 * the input; or after the lesson `has_late_keys`, all its keys. */
int json_read_layout(const struct input *input, const struct table_spec *spec, struct job *job,
                     struct arena *arena, struct layout *layout, struct error *err);
/* Adds the keys from `offset` on. */
int json_extend_layout(const struct input *input, uint64_t offset, struct job *job,
                       struct arena *arena, struct layout *layout, struct error *err);

struct json_block {
    const struct json_keys *keys;
    struct json_keys *learns; /* the same, to add keys to it and make no CSV; or NULL */
    bool skips_malformed;
    struct row_keys *row_keys; /* to be filled; or NULL */
    /* The outcome. A row with no value is none. */
    struct text csv;
    uint32_t skipped, lines; /* after a fault, the lines before it */
    bool has_new_key;        /* that is the fault */
};

/* `lines` have PADDING, and are UTF-8. All that is made lives in `arena`. EIO quotes nothing. */
int json_convert(struct json_block *block, struct text lines, struct arena *arena,
                 struct error *err);
