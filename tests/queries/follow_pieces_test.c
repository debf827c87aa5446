/* A file that is written in pieces, cut at any byte, reads the same on-line as off-line. */
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/util.h"
#include "tests/support/model.h"

TestSuite(follow_pieces, .init = fixture_setup, .fini = fixture_teardown);

static struct text contents(const char *path)
{
    enum { MOST = 1 << 16 };
    char *bytes = arena_alloc(&fixture.arena, MOST);
    FILE *file = fopen(path, "r");
    cr_assert(bytes && file);
    size_t len = fread(bytes, 1, MOST, file);
    fclose(file);
    cr_assert_lt(len, MOST);
    return (struct text){bytes, len};
}

static void append_bytes(const char *path, const char *bytes, size_t len)
{
    FILE *file = fopen(path, "a");
    cr_assert(file && fwrite(bytes, 1, len, file) == len && fclose(file) == 0);
}

/* Writes the file again from empty, in pieces of at most `most` bytes, while `view` is followed. */
static void expect_same_on_line(const char *file, struct text whole, uid_t uid, const char *view,
                                size_t most, uint64_t seed)
{
    fixture_put(file, "");
    append_bytes(file, whole.data, whole.len);
    struct answer wanted = fixture_stream(uid, view), got = {.code = EAGAIN};
    fixture_put(file, "");
    struct following *following =
        fixture_follow(uid, fixture_text("%s%cfollow", view, strchr(view, '?') ? '&' : '?'));
    const char *bytes = "", *context = fixture_text("seed %u, %s", (unsigned)seed, view);
    for (size_t at = 0, len; got.code == EAGAIN && at < whole.len; at += len) {
        seed = model_mix(seed);
        len = MIN(1 + seed % most, whole.len - at);
        append_bytes(file, whole.data + at, len);
        got = fixture_sweep(following);
        bytes = fixture_text("%s%s", bytes, got.bytes);
    }
    fixture_unfollow(following);
    cr_assert_eq(got.code == EAGAIN ? 0 : got.code, wanted.code, "%s: on-line '%s', off-line '%s'",
                 context, got.message, wanted.message);
    expect_bytes(bytes, wanted.bytes, context);
}

static bool needs_the_end(const char *keys)
{
    return strstr(keys, "part=") || strstr(keys, "sort=") || strstr(keys, "group=") ||
           strstr(keys, "agg=");
}

static void try_queries(uint64_t first, uint64_t end)
{
    for (uint64_t seed = first; seed < end; seed++) {
        struct model model;
        model_make(&model, seed, seed % 50);
        unsigned reader = (unsigned)model_random(&model, MODEL_READERS);
        const char *view = model_query(&model, reader).path;
        if (needs_the_end(view) || needs_the_end(model.views))
            continue;
        model_write_tables(&model);
        fixture_reload(model_policy(&model));
        if (fixture_read(MODEL_UID + reader, MODEL_TABLE).size == 0)
            continue; /* the reader has no column */
        expect_same_on_line(MODEL_TABLE, contents(MODEL_TABLE), MODEL_UID + reader, view,
                            seed % 3 ? 150 : 20, seed);
        arena_free(&fixture.arena);
    }
}

Test(follow_pieces, random_queries)
{
    try_queries(1, 80);
}

Test(follow_pieces, more_random_queries)
{
    try_queries(80, 160);
}

Test(follow_pieces, processes_over_random_tables)
{
    for (uint64_t seed = 1; seed <= 16; seed++) {
        struct model model;
        model_make_keyed(&model, seed, 40);
        model_add_view(&model, "p.csv",
                       fixture_text("{process: \"state n = 0; state m = {}; on \\\"t.csv\\\" { "
                                    "n = n + 1; m[c2] = coalesce(m[c2], 0) + 1; label n \\\"%c\\\";"
                                    " if m[c2] > %zu { emit c0, n, k = m[c2] } }\"}",
                                    "abc"[seed % 3], model_random(&model, 3)));
        model_write_tables(&model);
        fixture_reload(model_policy(&model));
        expect_same_on_line(MODEL_TABLE, contents(MODEL_TABLE), MODEL_UID + seed % MODEL_READERS,
                            seed % 2 ? "p.csv" : "p.csv?labels", 80, seed);
    }
}

#define AWKWARD                                                                                    \
    "id,\"the\r\nnote\",@label\r\n1,\"a\r\nb \"\"c\"\"\",a\r\n2,secret,a&b\r\n3,né €𝄞,\r\n"  \
    "4,\"\",\"a|b\"\r\n"

Test(follow_pieces, byte_by_byte)
{
    fixture_policy("users: {4001: [a]}\ntables: {'*': {}}\n");
    expect_same_on_line("t.csv", text_of(AWKWARD), 4001, "t.csv", 1, 0);
    expect_view(4001, "t.csv?cols=id", "id\n1\n3\n4\n");
    expect_same_on_line("t.csv", text_of("\xEF\xBB\xBF" AWKWARD), 4001, "t.csv?labels", 1, 0);
    expect_same_on_line("t.csv", text_of("a;b\n1;x,y\n2;z\n"), 4001, "t.csv?format=jsonl", 1, 0);
    expect_same_on_line("a.log", text_of("one, \"two\nthré\r\nfour\n"), 4001, "a.log", 1, 0);
}

Test(follow_pieces, gzip_byte_by_byte)
{
    fixture_policy("users: {4001: [a]}\ntables: {'*': {}}\n");
    const char *const members[] = {AWKWARD, "5,x,b\r\n6,y,a\r\n"};
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        gzFile file = gzopen("t.csv.gz", "a");
        cr_assert(file && gzputs(file, members[i]) >= 0 && gzclose(file) == Z_OK);
    }
    expect_same_on_line("t.csv.gz", contents("t.csv.gz"), 4001, "t.csv", 1, 0);
    expect_view(4001, "t.csv?cols=id", "id\n1\n3\n4\n6\n");
}

Test(follow_pieces, utf16_byte_by_byte)
{
    static const uint_least16_t wide[] = u"\uFEFFid,note\r\n1,né\r\n2,\"𝄞\n\"\r\n3,\u0A0A\r\n";
    expect_same_on_line("t.csv", (struct text){(const char *)wide, sizeof wide - sizeof *wide},
                        getuid(), "t.csv", 1, 0);
    expect_view(getuid(), "t.csv?cols=id", "id\n1\n2\n3\n");
}
