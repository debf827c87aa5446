/* A pseudonym is 128 bits of keyed BLAKE2b, in hex, over the scope's length (8 bytes, lowest
 * first), the scope and the text. That is promised to stay as it is. */
#include <sodium.h>

#include "expr/function.h"

static struct value pseudonym(struct workspace *space, struct value *args, uint32_t count)
{
    (void)count;
    struct cell text = args[0].cell, scope = args[1].cell, key = args[2].cell;
    uint64_t scope_len = htole64(scope.len);
    uint8_t hash[16];
    crypto_generichash_state state;
    crypto_generichash_init(&state, (const uint8_t *)key.text, key.len, sizeof hash);
    crypto_generichash_update(&state, (const uint8_t *)&scope_len, sizeof scope_len);
    crypto_generichash_update(&state, (const uint8_t *)scope.text, scope.len);
    crypto_generichash_update(&state, (const uint8_t *)text.text, text.len);
    crypto_generichash_final(&state, hash, sizeof hash);
    struct value value = {.kind = VALUE_TEXT};
    char *hex = value_room(space, 2 * sizeof hash + 1, &value);
    if (hex)
        value.cell = (struct cell){sodium_bin2hex(hex, 2 * sizeof hash + 1, hash, sizeof hash),
                                   2 * sizeof hash, 0};
    return value;
}

const struct function PSEUDONYM = {"pseudonym", "sss", pseudonym, 3, .kind = NODE_CALL};

static int add_text(struct arena *arena, struct node *call, const void *bytes, size_t len,
                    struct error *err)
{
    struct node *node = node_new(arena, NODE_CONSTANT);
    const char *copy = arena_copy(arena, bytes, len);
    if (!node || !copy)
        return fail_memory(err);
    node->constant = (struct value){.kind = VALUE_TEXT, .cell = {copy, (uint32_t)len, 0}};
    return node_add(arena, call, node) ? 0 : fail_memory(err);
}

int pseudonym_bind(struct arena *arena, struct node *call, const struct pseudonyms *pseudonyms,
                   struct error *err)
{
    if (!pseudonyms)
        return fail(err, EINVAL, "only a mask in the policy may call pseudonym");
    if (!pseudonyms->key)
        return fail(err, EINVAL, "pseudonym needs a 'key_file' in the policy");
    if (call->count < 1 || call->count > 2)
        return fail(err, EINVAL, "pseudonym takes a value, and perhaps the name of a scope");
    int rc = call->count == 1
                 ? add_text(arena, call, pseudonyms->scope, strlen(pseudonyms->scope), err)
                 : 0;
    return rc ? rc : add_text(arena, call, pseudonyms->key, PSEUDONYM_KEY_BYTES, err);
}
