/* Steps, joins, unions and windows: at their limits, and in views that follow. */
#include "base/util.h"
#include "tests/support/fixture.h"

enum { READER = 4001, MATCHES = 100000 };

static void prepare(void)
{
    fixture_setup();
    fixture_policy("users: {4001: [a]}\ntables: {'*': {public: '*'}}\n");
}

TestSuite(steps, .init = prepare, .fini = fixture_teardown);

static void put_table(const char *path, int rows, int keys, int width)
{
    struct buf table = {0};
    buf_add_string(&table, "id,k,text,@label\n");
    for (int i = 0; i < rows; i++)
        buf_printf(&table, "%d,%d,t%0*d,%s\n", i, i % keys, width, i * 7 % rows, i % 3 ? "" : "a");
    fixture_put(path, buf_string(&table));
    buf_free(&table);
}

/* Each holds more than the memory. Without a disk it fails, which shows that it did spill. */
Test(steps, spill_and_give_the_same_bytes)
{
    static const char *const VIEWS[] = {
        "t.csv?window=r=rank(),before=lag(text)&by=k&order=-text&labels",
        "t.csv?window=run=sum(id),next=lead(text)&order=text",
        "t.csv?window=n=count(),top=max(text)&by=k",
        "t.csv?distinct=text&labels",
        "t.csv?union=t.csv&sort=text&then&distinct=text",
        "t.csv?describe",
        "few.csv?inner=t.csv(k)&labels",
        "t.csv?left=t.csv(id=k)",
    };
    put_table("t.csv", 6000, 500, 600);
    put_table("few.csv", 600, 600, 1);
    for (size_t i = 0; i < COUNT_OF(VIEWS); i++) {
        fixture_stop();
        fixture.options.memory = fixture.options.index_size = 0;
        struct answer wanted = fixture_read(READER, VIEWS[i]);
        cr_assert_eq(wanted.code, 0, "%s: %s", VIEWS[i], wanted.message);
        fixture_stop();
        fixture.options.memory = 1 << 20;
        expect_view(READER, VIEWS[i], wanted.bytes);
        fixture_stop();
        fixture.options.index_size = 64 << 10;
        cr_expect_eq(fixture_stream(READER, VIEWS[i]).code, E2BIG, "%s", VIEWS[i]);
        arena_reset(&fixture.arena);
    }
}

Test(steps, one_row_may_have_very_many_matches)
{
    struct buf wanted = {0};
    fixture.options.memory = 16 << 20;
    fixture_put("t.csv", "name,k\nbefore,1\nmany,0\nafter,2\n");
    put_table("u.csv", MATCHES, 1, 30);
    buf_add_string(&wanted, "name,id\nbefore,\n");
    for (int i = 0; i < MATCHES; i++)
        buf_printf(&wanted, "many,%d\n", i);
    buf_add_string(&wanted, "after,\n");
    expect_view(READER, "t.csv?left=u.csv(k)&cols=name,id", buf_string(&wanted));
    buf_free(&wanted);
    expect_view(READER, "t.csv?inner=u.csv(k)&agg=n=count(),z=last(id)", "n,z\n100000,99999\n");
    expect_view(READER, "t.csv?semi=u.csv(k)", "name,k\nmany,0\n");
}

Test(steps, a_join_that_explodes_fails_soon_unless_a_limit_ends_it)
{
    fixture.options.index_size = 64 << 20;
    put_table("t.csv", 30000, 1, 1);
    expect_error(READER, "t.csv?inner=t.csv(k)&agg=count()", E2BIG, "is the key right?");
    expect_error(READER, "t.csv?left=t.csv(k)&sort=id_2", E2BIG, "left: t.csv multiplies");
    expect_view(READER, "t.csv?inner=t.csv(k)&cols=id,id_2&offset=29999&limit=2",
                "id,id_2\n0,29999\n1,0\n");
    expect_view(READER, "t.csv?inner=t.csv(k)&limit=5&then&agg=n=count()", "n\n5\n");
    fixture_put("u.csv", "k,v\n0,x\n");
    expect_view(READER, "t.csv?inner=t.csv(k)&inner=u.csv(k)&limit=1&cols=id,v", "id,v\n0,x\n");
}

Test(steps, joins_and_then_follow)
{
    static const char *const CASES[][3] = {
        {"inner=u.csv(k)", "1,x,p\n1,x,q\n", "4,x,p\n4,x,q\n"},
        {"left=u.csv(k)", "1,x,p\n1,x,q\n2,y,\n", "3,z,\n4,x,p\n4,x,q\n"},
        {"semi=u.csv(k)", "1,x\n", "4,x\n"},
        {"anti=u.csv(k)", "2,y\n", "3,z\n"},
        {"let=n=id*2&cols=n&then&where=n!=6", "2\n4\n", "8\n"},
        {"where=id!=2&then&inner=u.csv(k)&then&where=v='q'", "1,x,q\n", "4,x,q\n"},
    };
    fixture_put("u.csv", "k,v,@label\nx,p,\nz,secret,b\nx,q,a\n");
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        fixture_put("t.csv", "id,k,@label\n1,x,\n2,y,\n");
        struct following *view =
            fixture_follow(READER, fixture_text("t.csv?%s&follow&header=0", CASES[i][0]));
        expect_more(view, CASES[i][1]);
        fixture_append("t.csv", "9,x,b\n");
        expect_more(view, "");
        fixture_append("t.csv", "3,z,\n4,x,a\n");
        expect_more(view, CASES[i][2]);
        fixture_stop();
    }
    expect_error(READER, "t.csv?describe&follow", EINVAL, "follow cannot go with");
    expect_error(READER, "t.csv?union=u.csv&follow", EINVAL, "follow cannot go with");
}
