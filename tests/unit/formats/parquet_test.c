/* Parquet, in and out. The fuzzer's seeds are files that pyarrow wrote. */
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "tests/fuzz/targets.h"
#include "tests/support/fixture.h"

static char *seeds;

static void setup(void)
{
    cr_assert((seeds = realpath("tests/fuzz/seeds/parquet", NULL)));
    fixture_setup();
}

static void teardown(void)
{
    free(seeds);
    fixture_teardown();
}

TestSuite(parquet, .init = setup, .fini = teardown);

enum { ANN = 4001, LONGEST_SEED = 4096 };
#define CSV "p.parquet?format=csv"
#define TYPED                                                                                      \
    "id,n,wide,x,ok,day,at,zoned,code,s\n"                                                         \
    "1,2.50,12345678901234567890.1,1e+20,true,2024-02-29,2024-02-29T18:00:00,2024-01-01T00:00:"    \
    "00Z,007,é\n"                                                                                 \
    "-2,,-0.5,0.1,false,1969-12-31,1969-12-31T23:59:59.500,,1,\"a,\"\"b\"\"\n\"\n"                 \
    ",-0.01,,,,,,,, x\n"

static struct text read_seed(const char *name)
{
    char *bytes = arena_alloc(&fixture.arena, LONGEST_SEED);
    FILE *file = fopen(fixture_text("%s/%s", seeds, name), "rb");
    cr_assert_not_null(file, "%s", name);
    size_t len = fread(bytes, 1, LONGEST_SEED, file);
    fclose(file);
    return (struct text){bytes, len};
}

Test(parquet, every_type_reads_back)
{
    fixture_put("t.csv", TYPED);
    const struct text made = fixture_save(ANN, "t.csv?format=parquet", "p.parquet");
    expect_view(ANN, CSV, TYPED);
    static const char *const same[] = {"t.csv.parquet", "t.csv@limit=9.parquet", "p.parquet"};
    for (size_t i = 0; i < COUNT_OF(same); i++)
        cr_expect(text_equal(fixture_save(ANN, same[i], "copy"), made), "%s", same[i]);
}

Test(parquet, a_missing_word_is_null_except_in_text)
{
    fixture_put("t.csv", "n,s\n1,x\nNA,NA\n");
    fixture_save(ANN, "t.csv.parquet", "p.parquet");
    expect_view(ANN, CSV, "n,s\n1,x\n,NA\n");
    fixture_save(ANN, "t.csv?where=n>5&format=parquet", "p.parquet");
    expect_view(ANN, CSV, "n,s\n");
}

Test(parquet, other_encodings_and_codecs_read_alike)
{
    static const char *const names[] = {"snappy-dictionary", "gzip-delta", "zstd-split",
                                        "lz4-plain"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        fixture_put_bytes("p.parquet", read_seed(names[i]));
        expect_view(ANN, CSV, "n,x,s\n1,0.1,ab\n,2.0,abc\n-300,,ab\n");
    }
    fixture_put_bytes("p.parquet", read_seed("nested"));
    expect_view(ANN, CSV, "a.b,l,m\n1,\"[1,null]\",\"{\"\"k\"\":2}\"\n,[],\n");
    fixture_put_bytes("p.parquet", read_seed("types"));
    expect_view(ANN, CSV, "d,t,b,u,f\n-1.50,2024-02-29T01:02:03,a\\xFF,18446744073709551615,0.1\n");
}

Test(parquet, every_cut_is_refused)
{
    const struct text whole = read_seed("snappy-dictionary");
    for (size_t len = 1; len < whole.len; len += len < 16 || len + 16 > whole.len ? 1 : 37) {
        fixture_put_bytes("p.parquet", (struct text){whole.data, len});
        expect_error(ANN, CSV, EIO, "Parquet");
    }
}

/* The target aborts unless it gets text, EIO or E2BIG. */
Test(parquet, no_changed_byte_does_harm)
{
    fixture_put("t.csv", TYPED);
    const struct text files[] = {fixture_save(ANN, "t.csv.parquet", "p.parquet"),
                                 read_seed("nested"), read_seed("types"),
                                 read_seed("snappy-dictionary"), read_seed("gzip-delta")};
    static const uint8_t flips[] = {0x01, 0x10, 0x80, 0xFF};
    for (const struct text *file = files; file < files + COUNT_OF(files); file++) {
        for (uint8_t *at = (uint8_t *)file->data; at < (uint8_t *)file->data + file->len; at++) {
            for (size_t i = 0; i < COUNT_OF(flips); i++) {
                *at ^= flips[i];
                fuzz_parquet(*file);
                *at ^= flips[i];
            }
            fuzz_parquet((struct text){file->data, (size_t)((char *)at - file->data)});
        }
    }
}
