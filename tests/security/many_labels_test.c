/* More labels than the shared pool holds, and more labelled columns and rules than are usual. */
#include "base/buf.h"
#include "tests/support/fixture.h"

enum { READER = 4001, ROWS = 150000, WIDTH = 300 };

TestSuite(many_labels, .init = fixture_setup, .fini = fixture_teardown, .timeout = 120);

static const char *kept(struct buf *text)
{
    const char *copy = fixture_text("%s", buf_string(text));
    buf_free(text);
    return copy;
}

/* Each visible row has a label of its own, and is followed by `hidden` rows that have theirs. */
static void put_rows(int rows, int hidden)
{
    struct buf table = {0};
    buf_add_string(&table, "id,@label\n");
    for (int i = 0; i < rows; i++) {
        buf_printf(&table, "%d,p%d|all\n", i, i);
        for (int k = 0; k < hidden; k++)
            buf_printf(&table, "%d,q%d_%d\n", i, i, k);
    }
    fixture_put("t.csv", kept(&table));
    fixture_put("d.csv", "id,name,@label\n7,seven,all|d\n");
    fixture.options.memory = 32 << 20;
    fixture_policy("users: {4001: [all]}\ntables: {'*': {}}");
}

Test(many_labels, rows_that_pass_through_leave_none_behind)
{
    struct buf wanted = {0};
    put_rows(ROWS, 0);
    buf_add_string(&wanted, "@label,id,id@label\n");
    for (int i = 0; i < ROWS; i++)
        buf_printf(&wanted, "all|p%d,%d,\n", i, i);
    const char *all = kept(&wanted);
    expect_view(READER, "t.csv?labels", all);
    expect_view(READER, "t.csv?join=d.csv(id)&let=x=id&where=x>=0&cols=id&labels", all);
}

Test(many_labels, only_the_rows_that_are_held_count)
{
    put_rows(ROWS, 0);
    expect_error(READER, "t.csv?sort=-id&labels", E2BIG, "too many different");
    expect_view(READER, "t.csv?every=75000&sort=-id&labels",
                "@label,id,id@label\nall|p149999,149999,\nall|p74999,74999,\n");
    expect_view(READER, "t.csv?where=id*1<2&agg=n=count()&labels",
                "@label,n,n@label\n(all|p0)&(all|p1),2,\n");
}

Test(many_labels, those_that_rows_gather_on_their_way_keep_to_the_memory)
{
    put_rows(4000, 0);
    fixture_put("long.csv", fixture_text("k,@label\n1,all|x%025000d\n", 0));
    expect_error(READER, "t.csv?let=k=1&then&semi=long.csv(k)&labels", E2BIG, "too many different");
}

Test(many_labels, hidden_rows_do_not_count)
{
    put_rows(10000, 20);
    expect_view(READER, "t.csv?sort=-id&limit=1&labels", "@label,id,id@label\nall|p9999,9999,\n");
}

Test(many_labels, a_row_has_every_rule_and_any_of_its_cells)
{
    struct buf table = {0}, policy = {0}, wanted = {0};
    buf_add_string(&policy, "users: {4001: [all]}\ntables: {t.csv: {rules: [");
    buf_add_string(&table, "secret,secret@label");
    buf_add_string(&wanted, "@label,c000,c000@label\n(all");
    for (int i = 0; i < WIDTH; i++) {
        buf_printf(&table, ",c%03d,C%03d@label", i, i);
        buf_printf(&policy, "{where: 'c%03d = 1', label: 'all|r%03d'},", i, i);
        buf_printf(&wanted, "|p%03d", i);
    }
    buf_add_string(&table, "\nx,nobody");
    buf_add_string(&wanted, ")");
    for (int i = 0; i < WIDTH; i++) {
        buf_printf(&table, ",%d,all|p%03d", i % 2, i);
        if (i % 2)
            buf_printf(&wanted, "&(all|r%03d)", i);
    }
    fixture_put("t.csv", fixture_text("%s\n", kept(&table)));
    fixture_policy(fixture_text("%s]}}", kept(&policy)));
    expect_view(READER, "t.csv?cols=c000&labels", fixture_text("%s,0,all|p000\n", kept(&wanted)));
    expect_view(READER, "t.csv?cols=secret,c299", "secret,c299\n,1\n");
}

Test(many_labels, a_tag_finds_a_name_in_any_part_of_a_nested_heading)
{
    fixture_put("t.jsonl", "{\"id\":1,\"a\":{\"Pay\":2,\"b\":{\"pay\":{\"c\":3},\"d\":4}},"
                           "\"pay\":{\"e\":5},\"f\":{\"g\":{\"h\":6},\"i\":7}}\n");
    fixture_policy("users: {4001: []}\ntables: {t.jsonl: {}}\n"
                   "tags: {money: {columns: [' PAY', F.g], label: hr}}");
    expect_view(READER, "t.jsonl?format=csv&cols=id,a.b.d,f.i", "id,a.b.d,f.i\n1,4,7\n");
    cr_expect_null(strpbrk(fixture_read(READER, "t.jsonl?format=csv").bytes, "2356"));
}
