/* Masks, pseudonyms and their key. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "tests/support/fixture.h"

TestSuite(mask, .init = fixture_setup, .fini = fixture_teardown);

enum { HOLDER = 4001, OTHER };

#define KEY_HEX "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
#define KEY_LINE "cridfs-key-1 " KEY_HEX " cb2f5160\n"

static void put_key(const char *line, mode_t mode)
{
    fixture_put("key.csv", line);
    cr_assert_eq(chmod("key.csv", mode), 0);
}

static void set_tables(const char *tables)
{
    fixture_policy(fixture_text(
        "users: {4001: [pii]}\nkey_file: key.csv\ntables: {'*': {public: '*'}, %s}\n", tables));
}

static void set_mask(const char *mask)
{
    set_tables(
        fixture_text("t.csv: {public: '*', columns: {x: {label: pii, mask: \"%s\"}}}", mask));
}

static void expect_refusal(const char *mention)
{
    struct engine *engine;
    struct error err;
    cr_assert_eq(engine_open(&fixture.options, &engine, &err), EINVAL, "%s", mention);
    cr_assert_not_null(strstr(err.message, mention), "%s", err.message);
}

Test(mask, queries_see_only_the_masked_value)
{
    fixture_put("t.csv", "n,x\n1,10119\n2,10115\n3,20095\n");
    fixture_put("u.csv", "x,town\n10115,beneath\n101,masked\n");
    set_mask("left(x, 3)");
    expect_view(HOLDER, "t.csv?where=x=10115", "n,x\n2,10115\n");
    expect_view(OTHER, "t.csv", "n,x\n1,101\n2,101\n3,200\n");
    expect_view(OTHER, "t.csv?where=x>1000", "n,x\n");
    expect_view(OTHER, "t.csv?where=x<150&sort=x", "n,x\n1,101\n2,101\n");
    expect_view(OTHER, "t.csv?agg=n=count_distinct(x)", "n\n2\n");
    expect_view(OTHER, "t.csv?join=u.csv(x)&cols=town", "town\nmasked\nmasked\n\"\"\n");
    expect_view(HOLDER, "t.csv?auths=&limit=1", "n,x\n1,101\n");
    cr_assert_null(strstr(fixture_read(OTHER, "t.csv?labels").bytes, "pii"));
}

Test(mask, a_cell_is_empty_where_its_mask_fails)
{
    fixture_put("t.csv", "n,x\n1,47\n2,secret\n,secret\n4,\n");
    set_mask("floor(x / 10) * 10");
    cr_assert_str_empty(expect_view(OTHER, "t.csv", "n,x\n1,40\n2,\n4,\n").notes);
    expect_view(OTHER, "t.csv?where=x>1", "n,x\n1,40\n");
    expect_view(OTHER, "t.csv?part=3of3", "n,x\n4,\n");
}

Test(mask, another_label_still_hides_the_cell)
{
    fixture_put("t.csv", "n,x,x@label\n1,ab,\n2,cd,hr\n");
    set_mask("left(x, 1)");
    expect_view(OTHER, "t.csv", "n,x\n1,a\n2,\n");
    set_tables("t.csv: {public: '*', columns: {x: {label: pii, mask: 'left(x, 1)'}}},"
               " 't*': {public: '*', columns: {x: {label: hr}}}");
    expect_view(OTHER, "t.csv", "n,x\n1,\n2,\n");
}

Test(mask, two_that_differ_show_nothing)
{
    fixture_put("t.csv", "n,x\n1,ab\n");
    set_tables("t.csv: {public: '*', columns: {x: {label: pii, mask: 'left(x, 1)'}}},"
               " 't*': {public: '*', columns: {x: {label: hr, mask: 'right(x, 1)'}}}");
    expect_view(OTHER, "t.csv", "n,x\n1,\n");
    expect_view(HOLDER, "t.csv", "n,x\n1,b\n");
}

Test(mask, covers_duplicates_and_withholds_half_a_cell)
{
    fixture_put("t.csv", "x,X\nab,cd\nef,g");
    set_mask("right(x, 1)");
    cr_assert_str_not_empty(expect_view(OTHER, "t.csv?header=0", "b,d\n").notes);
}

Test(mask, reads_only_its_own_cell)
{
    set_mask("n");
    expect_refusal("cridfs.yaml:3: the mask of 'x'");
    fixture_policy(
        "tables: {t.csv: {public: '*', columns: {x: {label: pii, mask: pseudonym(x)}}}}");
    expect_refusal("key_file");
}

/* The values come from Python's hashlib.blake2b. They must never change. */
Test(mask, pseudonyms_are_pinned)
{
    put_key(KEY_LINE, 0600);
    fixture_put("t.csv", "n,x\n1,ann@example.org\n2,007\n3,\n");
    set_mask("pseudonym(x)");
    expect_view(
        OTHER, "t.csv",
        "n,x\n1,b4e091564b1782fdb68e074a5f6384a8\n2,958daae46c77442915feb5aefc990f37\n3,\n");
    set_mask("pseudonym(x, 'customers')");
    expect_view(
        OTHER, "t.csv",
        "n,x\n1,fd769b3842c0ce5e92ddfc2369f77c00\n2,800d7653d98608639127945b469e2934\n3,\n");
}

Test(mask, pseudonyms_agree_only_within_a_scope)
{
    fixture_put("a1.csv", "x\nann\n");
    fixture_put("a2.csv", "x,y\nann,met\n");
    fixture_put("b.csv", "x,y\nann,met\n");
    set_tables("'a*': {public: '*', columns: {x: {label: pii, mask: pseudonym(x)}}},"
               " b.csv: {public: '*', columns: {x: {label: pii, mask: pseudonym(x)}}}");
    expect_view(OTHER, "a1.csv?join=a2.csv(x)&cols=y", "y\nmet\n");
    expect_view(OTHER, "a1.csv?join=b.csv(x)&cols=y", "y\n\"\"\n");
    expect_error(HOLDER, "a1.csv?let=p=pseudonym('ann')", EINVAL, "only a mask");
}

Test(mask, the_key_is_made_once_and_never_served)
{
    fixture_put("t.csv", "x\nann\n");
    set_mask("pseudonym(x)");
    struct answer first = fixture_read(OTHER, "t.csv");
    struct stat status;
    cr_assert(stat("key.csv", &status) == 0 && (status.st_mode & 0777) == 0600);
    cr_assert(link("key.csv", "hard.csv") == 0 && symlink("key.csv", "soft.csv") == 0);
    expect_error(HOLDER, "key.csv", ENOENT, "");
    expect_error(HOLDER, "hard.csv", ENOENT, "");
    expect_error(HOLDER, "soft.csv", ENOENT, "");
    fixture_stop();
    expect_view(OTHER, "t.csv", first.bytes);
    fixture_stop();
    put_key(KEY_LINE, 0600);
    struct answer second = fixture_read(OTHER, "t.csv");
    cr_assert_str_neq(second.bytes, first.bytes);
    cr_assert_str_neq(second.identity.version.string, first.identity.version.string);
}

Test(mask, a_damaged_or_open_key_is_refused_and_left)
{
    static const struct {
        const char *line, *mention;
        mode_t mode;
    } cases[] = {
        {"", "damaged", 0600},
        {"cridfs-key-1 0001\n", "damaged", 0600},
        {"cridfs-key-1 " KEY_HEX " cb2f5161\n", "damaged", 0600},
        {KEY_LINE KEY_LINE, "damaged", 0600},
        {KEY_LINE, "open to others", 0640},
        {KEY_LINE, "open to others", 0602},
    };
    set_mask("pseudonym(x)");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stat before, after;
        put_key(cases[i].line, cases[i].mode);
        cr_assert_eq(stat("key.csv", &before), 0);
        expect_refusal(cases[i].mention);
        cr_assert_eq(stat("key.csv", &after), 0);
        struct stamp was = stamp_of(&before), is = stamp_of(&after);
        cr_assert(stamp_equal(&was, &is));
    }
}
