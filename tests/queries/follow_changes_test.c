/* A followed folder, told of its changes by the kernel alone, so that no whole survey helps it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/fixture.h"

enum { BEN = 4002, MEMBERS = 40 /* so the first few are closed */ };

static struct following *view;

/* A row of the last member follows, so that any row too many would show. */
static void expect_rows(const char *rows)
{
    expect_bytes(fixture_await(view, strlen(rows)).bytes, rows, "the rows");
    fixture_append("up/d/z.csv", "z\n");
    expect_bytes(fixture_await(view, 2).bytes, "z\n", "the rows after them");
}

static void setup(void)
{
    fixture_setup();
    fixture_policy(
        "users: {4002: [a]}\n"
        "tables: {'**': {public: [id]}, '**/secret*': {label: b}, '**/*.json': {public: [id]}}\n"
        "views: {up/d/named.csv: {from: up/d/z.csv}}\n");
    for (unsigned i = 0; i < MEMBERS; i++)
        fixture_put(fixture_text("up/d/%02u.csv", i), "id\nold\n");
    fixture_put("up/d/z.csv", "id\n");
    view = fixture_follow(BEN, "up/d?follow&header=0");
    cr_assert_eq(fixture_sweep(view).size, MEMBERS * strlen("old\n"));
}

TestSuite(follow_changes, .init = setup, .fini = fixture_teardown, .timeout = 120);

static void move(const char *from, const char *to)
{
    cr_assert_eq(rename(from, to), 0);
}

Test(follow_changes, appends_come_in_name_order)
{
    fixture_append("up/d/39.csv", "3\n");
    fixture_append("up/d/01.csv", "2\n");
    fixture_append("up/d/00.csv", "1\n");
    expect_rows("1\n2\n3\n");
}

Test(follow_changes, new_tables_of_each_kind_join_in)
{
    fixture_put("up/d/a.csv", "id\n1\n");
    fixture_put_gzip("up/d/b.csv.gz", "id\n2\n");
    fixture_put("up/d/c.json", "[{\"id\": 3}]");
    fixture_put("up/d/e/f/g.csv", "id\n4\n");
    expect_rows("1\n2\n3\n4\n");
    fixture_put("elsewhere/h/i.csv", "id\n5\n");
    move("elsewhere", "up/d/e/f/moved");
    expect_rows("5\n");
    fixture_put("up/d/e/f/moved/h/j.csv", "id\n6\n");
    expect_rows("6\n");
}

Test(follow_changes, what_a_walk_leaves_out_stays_out)
{
    const char *const files[] = {"secret.csv", ".a.csv", ".e/a.csv", "a.csv.tmp", "named.csv"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        fixture_put(fixture_text("up/d/%s", files[i]), "id\nhidden\n");
    expect_rows("");
    move("up/d/00.csv", "up/d/secret0.csv");
    move("up/d/39.csv", "up/d/secret1.csv");
    fixture_append("up/d/secret0.csv", "hidden\n");
    fixture_append("up/d/secret1.csv", "hidden\n");
    expect_rows("");
}

Test(follow_changes, a_file_joins_in_once_it_has_a_public_column)
{
    fixture_put("up/d/a.csv", "other,more\n1,2\n");
    expect_rows("");
    fixture_put("up/d/a.csv", "id\n1\n");
    expect_rows("1\n");
}

Test(follow_changes, a_file_joins_in_while_its_writer_holds_it_open)
{
    FILE *file = fopen("up/d/a.csv", "we");
    cr_assert(file && fputs("other,", file) >= 0 && fflush(file) == 0);
    expect_rows("");
    cr_assert(fputs("id\nhidden,1\n", file) >= 0 && fflush(file) == 0);
    expect_rows("1\n");
    fclose(file);
}

Test(follow_changes, a_renamed_member_is_not_read_again)
{
    fixture_put("up/d/e/a.csv", "id\n1\n");
    expect_rows("1\n");
    move("up/d/00.csv", "up/d/between.csv");
    move("up/d/between.csv", "up/d/e/b.csv");
    move("up/d/01.csv", "up/d/00.csv");
    move("up/d/39.csv", "up/d/02.csv");
    fixture_append("up/d/e/b.csv", "2\n");
    expect_rows("2\n");
    move("up/d/e", "up/d/f");
    fixture_append("up/d/f/a.csv", "3\n");
    expect_rows("3\n");
}

Test(follow_changes, a_new_file_is_read_whatever_inode_it_gets)
{
    cr_assert_eq(unlink("up/d/00.csv"), 0);
    expect_rows("");
    fixture_put("up/d/a.csv", "id\nold\n");
    expect_rows("old\n");
}

Test(follow_changes, a_member_is_rotated)
{
    move("up/d/39.csv", "up/d/39.csv.1");
    fixture_put("up/d/39.csv", "");
    fixture_append("up/d/39.csv.1", "1\n2");
    expect_rows("1\n");
    fixture_append("up/d/39.csv", "id\n3\n");
    expect_rows("2\n3\n");
    fixture_put("up/d/00.csv", "id\n4\n");
    expect_rows("4\n");
}

Test(follow_changes, links_are_followed_to_what_comes_later)
{
    cr_assert_eq(symlink("../outside.csv", "up/d/a.csv"), 0);
    cr_assert_eq(link("up/d/00.csv", "up/d/b.csv"), 0);
    expect_rows("old\n");
    fixture_put("up/outside.csv", "id\n1\n");
    fixture_append("up/d/00.csv", "2\n");
    expect_rows("2\n1\n2\n");
    fixture_append("up/outside.csv", "3\n");
    expect_rows("3\n");
}

Test(follow_changes, a_link_is_followed_when_a_later_one_turns)
{
    fixture_put("up/o/x.csv", "id\n1\n");
    fixture_put("up/o/y.csv", "id\n2\n");
    cr_assert(symlink("x.csv", "up/o/now.csv") == 0 && symlink("../o/now.csv", "up/d/a.csv") == 0);
    expect_rows("1\n");
    cr_assert_eq(symlink("y.csv", "up/o/next"), 0);
    move("up/o/next", "up/o/now.csv");
    fixture_append("up/d/39.csv", "3\n");
    expect_rows("3\n2\n");
}

Test(follow_changes, a_file_that_loses_one_of_two_names_is_read_once)
{
    cr_assert_eq(link("up/d/39.csv", "up/d/a.csv"), 0);
    expect_rows("old\n");
    cr_assert_eq(unlink("up/d/39.csv"), 0);
    fixture_append("up/d/a.csv", "1\n");
    expect_rows("1\n");
}

Test(follow_changes, the_folder_is_replaced_from_above)
{
    move("up", "former");
    fixture_put("up/d/z.csv", "id\n2\n");
    fixture_append("former/d/39.csv", "1\n");
    expect_rows("1\n2\n");
}

Test(follow_changes, more_names_than_an_inbox_holds)
{
    for (unsigned i = 0; i < 700; i++)
        fixture_put(fixture_text("up/d/%0240u.tmp", i), "");
    fixture_put("up/d/a.csv", "id\n1\n");
    expect_rows("1\n");
}

Test(follow_changes, random_changes_give_each_row_once)
{
    unsigned seed = 1;
    for (unsigned step = 0; step < 1200; step++) {
        const char *a = fixture_text("up/d/%02d.csv", rand_r(&seed) % 99),
                   *b = fixture_text("up/d/%02d.csv", rand_r(&seed) % 99),
                   *row = fixture_text("%u\n", step);
        const int choice = rand_r(&seed) % 8;
        if (access(a, F_OK) != 0) {
            fixture_put(a, fixture_text("id\n%s", row));
        } else if (choice == 0) {
            cr_assert_eq(unlink(a), 0);
            continue;
        } else if (choice < 3) {
            move(a, b);
            continue;
        } else {
            fixture_append(a, row);
        }
        expect_bytes(fixture_await(view, strlen(row)).bytes, row, a);
    }
}
