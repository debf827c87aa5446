/* Policies with so many entries that they are searched, and not walked. */
#include "policy/policy.h"
#include "query/listing.h"
#include "tests/support/site_fixture.h"

TestSuite(large_policy, .init = fixture_begin, .fini = fixture_end, .timeout = 120);

static struct table_entry table;

static int find(const char *path)
{
    return catalog_table(reader, &reader->auths, path, &arena, &table, &err);
}

/* Each `#` in `line` becomes the line's number. */
static void open_repeated(const char *head, const char *line, unsigned count)
{
    struct buf policy = {0};
    buf_add_string(&policy, head);
    for (unsigned i = 0; i < count; i++)
        for (const char *at = line; *at; at++)
            *at == '#' ? buf_printf(&policy, "%u", i) : buf_add_char(&policy, *at);
    cr_assert_eq(open_site(buf_string(&policy)), 0, "%s", err.message);
    buf_free(&policy);
}

Test(large_policy, settings_add_up_in_the_order_written)
{
    put("data/d7/t7-x.csv", "");
    open_repeated("users: {4001: [a7, b7, c7], 4002: [a7, c7]}\ntables:\n",
                  "  t#-*.csv: {label: c#}\n  d#/*.csv: {label: b#}\n  /d#/t#-x.csv: {label: a#}\n",
                  500);
    cr_assert_eq(find("d7/t7-x.csv"), 0);
    cr_assert_eq(table.spec.label_count, 3);
    cr_expect_str_eq(table.spec.labels[0], "c7");
    cr_expect_str_eq(table.spec.labels[2], "a7");
    become(4002);
    cr_expect_eq(find("d7/t7-x.csv"), ENOENT);
}

Test(large_policy, none_of_many_own_files_is_served)
{
    put("data/t.csv", "a\n");
    put("data/old.csv", "a\n");
    put("data/c3.csv", "a\n");
    put("data/C3.csv.1.csv", "a\n");
    put("data/c4.csv", "a\n");
    cr_assert_eq(link("data/c4.csv", "data/hard.csv"), 0);
    open_repeated("tables:\n  '*': {}\n", "  t#.csv: {consents: c#.csv}\n", 40);
    cr_expect_eq(find("t.csv"), 0);
    cr_expect_eq(find("c3.csv"), ENOENT);
    cr_expect_eq(find("C3.csv.1.csv"), ENOENT);
    cr_expect_eq(find("hard.csv"), ENOENT);
    cr_expect_eq(find("old.csv"), 0);
    cr_assert_eq(link("data/old.csv", "data/c5.csv"), 0);
    cr_expect_eq(find("old.csv"), ENOENT);
}

Test(large_policy, each_user_holds_only_their_own)
{
    open_repeated("users:\n  '*': [m, z]\n  070007: [other]\n", "  7000#: [z, u#, a]\n", 300);
    become(70007);
    const char *held = "";
    for (size_t i = 0; i < reader->auths.count; i++)
        held = arena_printf(&arena, "%s%s ", held, reader->auths.tokens[i].data);
    cr_expect_str_eq(held, "a m other u7 z ");
    become(69999);
    cr_expect_eq(reader->auths.count, 2);
}

Test(large_policy, a_folder_lists_only_its_own_views)
{
    put("data/t.csv", "a\n");
    put("data/v1/t.csv", "a\n");
    open_repeated(
        "tables: {'*': {}}\nviews:\n",
        "  v#/a.csv: {from: t.csv}\n  v#/b/c.csv: {from: t.csv}\n  v#.csv: {from: t.csv}\n", 20);
    struct folder_entry *entries;
    size_t count;
    cr_assert_eq(view_list(reader, "", &arena, &entries, &count, &err), 0);
    cr_expect_eq(count, 41);
    cr_assert_eq(view_list(reader, "v1", &arena, &entries, &count, &err), 0);
    cr_assert_eq(count, 3);
    cr_expect(strcmp(entries[1].name, "b") == 0 && entries[1].is_folder);
}

Test(large_policy, a_purpose_is_stated_exactly_and_recorded_in_any_case)
{
    open_repeated("purposes:\n", "  p#: {allow: a#}\n", 100);
    const struct purposes *purposes = &reader->policy->purposes;
    cr_expect_str_eq(purposes_find(purposes, "p42")->allow, "a42");
    cr_expect_null(purposes_find(purposes, "P42"));
    cr_expect_eq(purposes_find_alike(purposes, text_of(" P42")), &purposes->items[42]);
    cr_expect_null(purposes_find_alike(purposes, text_of("p100")));
}
