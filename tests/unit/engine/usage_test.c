/* Which tables and columns the audit log is told of. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "policy/audit_read.h"
#include "tests/support/fixture.h"

enum { READER = 4000 };

static void set_up(void)
{
    fixture_setup();
    fixture_policy("users: {4000: [a]}\naudit: .log\n"
                   "tables: {t.csv: {}, u.csv: {}, link.csv: {}, 'd/*': {public: '*'}}\n"
                   "views:\n"
                   "  v.csv: {from: 't.csv?join=u.csv(id)&sort=b'}\n"
                   "  r.csv: {from: 'u.csv?where=y>0&cols=x', auths: [hr], label: ''}\n"
                   "  p.csv: {process: 'on \"t.csv\" { emit twice = 2 * a }'}\n");
    fixture_put("t.csv", "id,a,b,c\n1,2,3,4\n");
    fixture_put("u.csv", "id,x,y\n1,5,6\n");
    fixture_put("d/1.csv", "at,kwh\n1,5\n");
    fixture_put("d/2.csv", "volts,at\n230,2\n");
}

TestSuite(usage, .init = set_up, .fini = fixture_teardown);

/* Without their quotes. */
static const char *lists_of(const char *path)
{
    struct result *result = fixture_open(READER, path);
    const struct buf *fields = &result_reads(result)->fields;
    char *lists = ARENA_NEW(&fixture.arena, char, fields->len), *end = lists;
    for (size_t i = 1; i < fields->len; i++)
        if (fields->data[i] != '"')
            *end++ = fields->data[i];
    result_release(result);
    return lists;
}

Test(usage, columns_are_traced_to_their_tables)
{
    cr_assert_eq(symlink("u.csv", "link.csv"), 0);
    const char *const cases[][3] = {
        {"u.csv", "u.csv", "u.csv:id,u.csv:x,u.csv:y"},
        {"t.csv?agg=count()", "t.csv", ""},
        {"t.csv?where=b>0&cols=A", "t.csv", "t.csv:a,t.csv:b"},
        {"t.csv?let=n=c*2&sort=b&cols=n", "t.csv", "t.csv:b,t.csv:c"},
        {"t.csv?group=a&having=sum(c)>0", "t.csv", "t.csv:a,t.csv:c"},
        {"v.csv?sort=a&cols=y", "t.csv,u.csv", "t.csv:a,t.csv:b,t.csv:id,u.csv:id,u.csv:y"},
        {"u.csv?join=v.csv(id)&cols=c", "t.csv,u.csv", "t.csv:b,t.csv:c,t.csv:id,u.csv:id"},
        {"t.csv?inner=u.csv(id,a=x)&cols=y", "t.csv,u.csv",
         "t.csv:a,t.csv:id,u.csv:id,u.csv:x,u.csv:y"},
        {"t.csv?left=u.csv(id)&cols=b,x", "t.csv,u.csv", "t.csv:b,t.csv:id,u.csv:id,u.csv:x"},
        {"t.csv?limit=1&then&anti=u.csv(a=x)&cols=b", "t.csv,u.csv", "t.csv:a,t.csv:b,u.csv:x"},
        {"t.csv?union=u.csv&cols=id,y", "t.csv,u.csv", "t.csv:id,u.csv:id,u.csv:y"},
        {"t.csv?distinct=a&cols=b", "t.csv", "t.csv:a,t.csv:b"},
        {"t.csv?window=s=sum(a)&by=b&order=c&cols=s", "t.csv", "t.csv:a,t.csv:b,t.csv:c"},
        {"t.csv?agg=corr(a,c)", "t.csv", "t.csv:a,t.csv:c"},
        {"u.csv?describe&then&cols=type", "u.csv", "u.csv:id,u.csv:x,u.csv:y"},
        {"r.csv", "u.csv", "u.csv:x,u.csv:y"},
        {"p.csv?part=1of2", "t.csv", "t.csv:a"},
        {"d?cols=kwh,at", "d/1.csv,d/2.csv", "d/1.csv:at,d/1.csv:kwh,d/2.csv:at"},
        {"link.csv?cols=x", "link.csv,u.csv", "link.csv:x,u.csv:x"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_bytes(lists_of(cases[i][0]),
                     fixture_text("tables:[%s],columns:[%s]", cases[i][1], cases[i][2]),
                     cases[i][0]);
}

Test(usage, a_wide_folder_lists_each_column_once)
{
    struct buf header = {0};
    for (int c = 0; c < 16000; c++)
        buf_printf(&header, "c%d,", c);
    buf_add_string(&header, "last\n");
    for (int i = 1; i <= 5; i++)
        fixture_put(fixture_text("d/%d.csv", i), buf_string(&header));
    buf_free(&header);
    const char *lists = lists_of("d?limit=0");
    cr_assert(strstr(lists, "d/5.csv]") && strstr(lists, ",d/*:last]") && !strstr(lists, "csv:"));
    cr_assert(strstr(lists_of("d?cols=last"), "d/5.csv:last"));
}

struct search {
    const char *table, *column;
    unsigned found;
};

static void count_line(const struct audit_entry *entry, void *context)
{
    struct search *search = context;
    search->found +=
        (!search->table || audit_tells_of_table(entry, search->table)) &&
        (!search->column || audit_tells_of_column(entry, search->table, search->column));
}

static unsigned lines_of(const char *table, const char *column)
{
    struct search search = {table, column, 0};
    struct audit_summary summary;
    struct error err;
    cr_assert(!audit_read(".log", count_line, &search, &summary, &err) && !summary.fault.code);
    return search.found;
}

Test(usage, a_table_that_joins_a_followed_folder_is_logged_once)
{
    struct following *following = fixture_follow(READER, "d?follow&cols=at");
    expect_more(following, "at\n1\n2\n");
    fixture_put("d/3.csv", "at,kwh\n3,7\n");
    expect_more(following, "3\n");
    fixture_append("d/3.csv", "4,8\n");
    expect_more(following, "4\n");
    cr_assert(lines_of("d", NULL) == 1 && lines_of("d/3.csv", "AT") == 1);
    cr_assert(lines_of(NULL, "d/3.csv:at") == 1 && lines_of(NULL, "d/1.csv:at") == 0);
    cr_assert_eq(lines_of(NULL, "kwh"), 0);
    cr_assert(unlink(".log") == 0 && mkdir(".log", 0700) == 0);
    fixture_put("d/4.csv", "at,kwh\n5,9\n");
    expect_last(following, "", EIO, "audit log");
}

Test(usage, a_header_that_comes_late_is_logged)
{
    fixture_put("t.csv", "");
    struct following *following = fixture_follow(READER, "t.csv?follow&cols=b");
    expect_more(following, "");
    fixture_append("t.csv", "a,b\n1,2\n");
    expect_more(following, "b\n2\n");
    cr_assert(lines_of("t.csv", "b") == 1 && lines_of("t.csv", "a") == 0);
}

Test(usage, the_log_goes_on_after_a_long_line_is_torn)
{
    fixture_put(".log", fixture_text(AUDIT_LINE_START "%*s", 5 << 20, ""));
    struct following *following = fixture_follow(READER, "d?follow&cols=at");
    fixture_put("d/3.csv", "at\n3\n");
    expect_more(following, "at\n1\n2\n3\n");
    cr_assert_eq(lines_of("d/3.csv", "at"), 1);
}
