/* What is served, and to whom. */
#include <fcntl.h>

#include "base/util.h"
#include "policy/root.h"
#include "tests/support/site_fixture.h"

TestSuite(catalog, .init = fixture_begin, .fini = fixture_end);

static struct table_entry table;

static int find(const char *path)
{
    return catalog_table(reader, &reader->auths, path, &arena, &table, &err);
}

static void link_to(const char *target, const char *name)
{
    cr_assert_eq(symlink(target, arena_printf(&arena, "data/%s", name)), 0);
}

static const char *listed(const char *path)
{
    struct folder_entry *entries;
    size_t count;
    cr_assert_eq(catalog_list(reader, path, &arena, &entries, &count, &err), 0, "%s", err.message);
    const char *names = "";
    for (size_t i = 0; i < count; i++)
        names = arena_printf(&arena, "%s%s%s ", names, entries[i].name,
                             entries[i].is_folder ? "/" : "");
    return names;
}

Test(catalog, only_tables_are_served)
{
    static const char *const others[] = {".a.csv",     ".git/a.csv",   "a.pdf",     "cache/a.csv",
                                         "../out.csv", "sub/../b.CSV", "sub//a.csv"};
    put("data/b.CSV", "");
    put("data/sub/a.csv", "");
    for (size_t i = 0; i < COUNT_OF(others); i++)
        put(arena_printf(&arena, "data/%s", others[i]), "");
    cr_assert_eq(mkfifo("data/pipe.csv", 0600), 0);
    options.index = "data/cache/";
    cr_assert_eq(open_site(NULL), 0);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_expect_eq(find(others[i]), ENOENT, "%s", others[i]);
    cr_expect_eq(find("pipe.csv"), ENOENT);
    cr_expect_str_eq(listed(""), "b.CSV sub/ ");
    cr_expect_str_eq(listed("sub"), "a.csv ");
    cr_assert_eq(open_site("# nothing yet\n"), 0);
    cr_expect_str_eq(listed(""), "sub/ ");
}

Test(catalog, the_policy_is_not_served_under_any_name)
{
    options.config = "data/p.csv";
    put("data/p.csv", "tables: {'*': {}}");
    link_to("p.csv", "soft.csv");
    cr_assert_eq(link("data/p.csv", "data/hard.csv"), 0);
    cr_assert_eq(open_site(NULL), 0);
    cr_expect_str_eq(listed(""), "");
    put("new", "tables: {}");
    cr_assert_eq(rename("new", "data/p.csv"), 0);
    cr_expect_str_eq(listed(""), "");
    cr_assert_eq(link("data/p.csv", "data/harder.csv"), 0);
    cr_expect_str_eq(listed(""), "");
}

Test(catalog, hidden_and_missing_look_alike)
{
    put("data/hr/pay.csv", "");
    cr_assert_eq(open_site("users: {4002: [hr]}\ntables: {'*': {label: ''}, hr: {label: hr}}"), 0);
    cr_assert_eq(find("hr/pay.csv"), ENOENT);
    struct error hidden = err;
    cr_assert_eq(find("absent.csv"), ENOENT);
    cr_expect_str_eq(err.message, hidden.message);
    cr_expect_str_eq(listed(""), "hr/ ");
    cr_expect_str_eq(listed("hr"), "");
    cr_expect_eq(catalog_table(reader, NULL, "hr/pay.csv", &arena, &table, &err), 0);
    become(0);
    cr_expect_eq(find("hr/pay.csv"), ENOENT);
    become(4002);
    cr_expect_eq(find("hr/pay.csv"), 0);
    cr_expect_eq(table.spec.label_count, 1);
}

Test(catalog, links_carry_the_settings_of_every_name)
{
    put("data/x/real.csv", "");
    link_to("x/real.csv", "middle.csv");
    link_to("../middle.csv", "x/first.csv");
    cr_assert_eq(open_site("users: {4001: [a, b], 4002: [a]}\ntables:\n"
                           "  real.csv: {label: a, read: {malformed: skip}}\n"
                           "  middle.csv: {label: b, rules: [{where: n > 1, label: c}]}\n"
                           "  first.csv: {read: {malformed: fail}}\n"
                           "  '*': {columns: {n: {label: d, hide_name: true}}}\n"),
                 0, "%s", err.message);
    cr_assert_eq(find("x/first.csv"), 0);
    cr_expect_str_eq(table.file, "x/real.csv");
    cr_expect_eq(table.spec.label_count, 2);
    cr_expect(table.spec.rule_count == 1 && table.spec.rules[0].line == 4);
    cr_expect(table.spec.column_count == 1 && table.spec.columns[0].hide_name);
    cr_expect_not(table.spec.read.skip_malformed);
    become(4002);
    cr_expect_eq(find("x/first.csv"), ENOENT);
    cr_expect(find("x/real.csv") == 0 && table.spec.read.skip_malformed);
}

Test(catalog, the_later_read_setting_wins_key_by_key)
{
    put("data/a.psv", "");
    put("data/b.LOG", "");
    cr_assert_eq(open_site("tables:\n"
                           "  '*': {read: {delimiter: tab, skip: 2, header: false, decimal: ',',\n"
                           "               encoding: latin1, dates: mdy, missing: ['?', x]}}\n"
                           "  a.psv: {read: {delimiter: '|', skip: 0, dates: ymd, missing: []}}\n"),
                 0, "%s", err.message);
    const struct read_settings *read = &table.spec.read;
    cr_assert_eq(find("b.LOG"), 0);
    cr_expect(read->delimiter == '\t' && read->skip.lines == 2 && read->dates == DATES_MDY);
    cr_expect(read->missing_count == 2 && strcmp(read->missing[1], "x") == 0);
    cr_assert_eq(find("a.psv"), 0);
    cr_expect(read->delimiter == '|' && read->skip.is_set && read->skip.lines == 0);
    cr_expect(read->dates == DATES_YMD && read->missing_count == 0);
    cr_expect(read->header == HEADER_ABSENT && read->decimal == ',');
    cr_expect_str_eq(read->encoding, "latin1");
}

Test(catalog, packed_files_are_served_once_without_their_ending)
{
    static const char *const files[] = {"a.csv",     "a.csv.gz", "b.tsv.Gz",    "b.tsv.zst",
                                        "c.log.ZST", "d.tar.gz", "e.csv.gz.gz", ".gz"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        put(arena_printf(&arena, "data/%s", files[i]), "");
    link_to("a.csv.gz", "shadowed.csv");
    cr_assert_eq(open_site(NULL), 0);
    cr_expect_str_eq(listed(""), "a.csv b.tsv c.log ");
    cr_expect(find("a.csv") == 0 && strcmp(table.file, "a.csv") == 0);
    cr_expect(find("b.tsv") == 0 && strcmp(table.file, "b.tsv.Gz") == 0);
    cr_expect_eq(find("c.log.ZST"), ENOENT);
}

Test(catalog, packed_files_carry_the_settings_of_every_name)
{
    put("data/x.csv.gz", "");
    put("data/y.csv.gz", "");
    link_to("x.csv.gz", "to.csv");
    link_to("x.csv.gz", "from.csv.zst");
    cr_assert_eq(open_site("users: {4001: [a, b, c, d], 4002: [a]}\n"
                           "tables: {x.csv: {label: a}, '*.gz': {label: b}, to.csv: {},\n"
                           "         from.csv: {label: c}, '*.zst': {label: d}}"),
                 0);
    cr_expect_str_eq(listed(""), "from.csv to.csv x.csv ");
    cr_expect(find("x.csv") == 0 && table.spec.label_count == 2);
    cr_expect(find("to.csv") == 0 && table.spec.label_count == 2);
    cr_expect(find("from.csv") == 0 && table.spec.label_count == 4);
    become(4002);
    cr_expect_str_eq(listed(""), "");
}

Test(catalog, links_lead_only_to_served_files)
{
    put("data/x/y/a.csv", "");
    put("data/ok.csv", "");
    put("data/unmatched.csv", "");
    put("data/x/.dot.csv", "");
    put("data2/a.csv", "");
    link_to(arena_printf(&arena, "%s/data/ok.csv", home), "ok-absolute.csv");
    link_to("../data/x/../ok.csv", "ok-round.csv");
    link_to("x/y", "folder");
    static const char *const refused[] = {
        "../data2/a.csv", "unmatched.csv",    "x/.dot.csv", "x",       "gone.csv",
        "folder/a.csv",   "folder/../ok.csv", "no7.csv",    "ok.csv/", "/"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        link_to(refused[i], arena_printf(&arena, "no%zu.csv", i));
    cr_assert_eq(open_site("tables: {'ok*': {}, 'no*': {}, x: {}, folder: {}}"), 0);
    cr_expect_str_eq(listed(""), "ok-absolute.csv ok-round.csv ok.csv x/ ");
    cr_expect_eq(find("folder/a.csv"), ENOENT);
}

Test(catalog, opening_sees_what_is_there_now)
{
    int fd;
    put("data/a.csv", "");
    put("secret.csv", "");
    cr_assert(open_site(NULL) == 0 && find("a.csv") == 0);
    put("data/a.csv", "id\n");
    cr_assert_eq(catalog_open(reader, &table, &fd, &err), 0);
    cr_expect_eq(table.stamp.size, 3);
    cr_assert(close(fd) == 0 && unlink("data/a.csv") == 0);
    link_to("../secret.csv", "a.csv");
    cr_expect_eq(catalog_open(reader, &table, &fd, &err), ENOENT);
    cr_assert(unlink("data/a.csv") == 0 && mkfifo("data/a.csv", 0600) == 0);
    cr_expect_eq(catalog_open(reader, &table, &fd, &err), ENOENT);
}

Test(catalog, walks_in_order_of_paths)
{
    static const char *const paths[] = {"a.csv", "a/b/c.csv", "a/z.csv", "b.csv"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        put(arena_printf(&arena, "data/%s", paths[i]), "");
    cr_assert_eq(open_site(NULL), 0);
    struct table_entry *tables;
    size_t count;
    cr_assert_eq(catalog_walk(reader, NULL, "", &arena, &tables, &count, &err), 0);
    cr_assert_eq(count, COUNT_OF(paths));
    for (size_t i = 0; i < count; i++)
        cr_expect_str_eq(tables[i].path, paths[i]);
    cr_expect_eq(catalog_walk(reader, NULL, "a.csv", &arena, &tables, &count, &err), ENOENT);
}

Test(catalog, opening_without_openat2_follows_no_link)
{
    put("data/x/a.csv", "");
    link_to("x", "folder");
    link_to("a.csv", "x/b.csv");
    struct root root;
    cr_assert_eq(root_open(&root, "data", &arena, &err), 0);
    cr_expect_eq(close(root_open_stepwise(&root, "x/a.csv", O_RDONLY)), 0);
    cr_expect_eq(close(root_open_stepwise(&root, "", O_RDONLY | O_DIRECTORY)), 0);
    cr_expect_eq(root_open_stepwise(&root, "folder/a.csv", O_RDONLY), -1);
    cr_expect_eq(root_open_stepwise(&root, "x/b.csv", O_RDONLY), -1);
    cr_expect_eq(root_open_stepwise(&root, "../data", O_PATH), -1);
    close(root.fd);
}
