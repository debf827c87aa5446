/* Views that follow: what arrives when, and what ends them. */
#include <stdio.h>
#include <unistd.h>

#include "tests/support/fixture.h"

enum { ANN = 4001, BEN = 4002 };
#define USERS "users: {4001: [a, b], 4002: [a]}\n"
#define POLICY USERS "tables: {'**': {public: '*'}}\n"

static void setup(void)
{
    fixture_setup();
    fixture_policy(POLICY);
}

TestSuite(follow, .init = setup, .fini = fixture_teardown);

static struct following *start(const char *view, const char *first_bytes)
{
    struct following *following = fixture_follow(BEN, view);
    expect_more(following, first_bytes);
    return following;
}

static void move(const char *from, const char *to)
{
    cr_assert_eq(rename(from, to), 0);
}

static const char *numbered_rows(unsigned first, unsigned end, const char *rest)
{
    struct buf rows = {0};
    for (unsigned row = first; row < end; row++)
        buf_printf(&rows, "%u%s\n", row, rest);
    const char *text = arena_string(&fixture.arena, buf_string(&rows));
    buf_free(&rows);
    return text;
}

Test(follow, hidden_rows_give_no_byte)
{
    fixture_put("t.csv", "id,@label\n1,\n");
    struct following *view = start("t.csv?follow", "id\n1\n");
    fixture_append("t.csv", "2,b\n3,a");
    cr_assert_str_empty(expect_more(view, "").notes);
    fixture_append("t.csv", "&b\n4,a\n");
    expect_more(view, "4\n");
}

Test(follow, the_kernel_rings_for_appends_and_rotation)
{
    fixture_put("t.csv", "id,n\n");
    struct following *view = start("t.csv?follow", "id,n\n");
    fixture_append("t.csv", "1,1\n");
    cr_assert_str_eq(fixture_await(view, 4).bytes, "1,1\n");
    move("t.csv", "t.csv.1");
    fixture_put("t.csv", "");
    fixture_await(view, 0);
    fixture_append("t.csv", "id,n\n2,2\n");
    cr_assert_str_eq(fixture_await(view, 4).bytes, "2,2\n");
}

Test(follow, the_kernel_rings_for_new_members)
{
    fixture_put("d/a.csv", "id,n\n");
    struct following *view = start("d?follow", "id,n\n");
    fixture_put("d/x/y/z/b.csv", "id,n\n1,1\n");
    cr_assert_str_eq(fixture_await(view, 4).bytes, "1,1\n");
    fixture_put("d/x/y/z/c.csv", "id,n\n2,2\n");
    cr_assert_str_eq(fixture_await(view, 4).bytes, "2,2\n");
}

Test(follow, one_follower_leaves_and_the_other_is_still_rung)
{
    fixture_put("t.csv", "id,n\n");
    struct following *stays = start("t.csv?follow", "id,n\n");
    fixture_unfollow(start("t.csv?follow", "id,n\n"));
    fixture_append("t.csv", "1,1\n");
    cr_assert_str_eq(fixture_await(stays, 4).bytes, "1,1\n");
}

Test(follow, a_log)
{
    fixture_put("a.log", "ok\nerror: one\n");
    struct following *view = start("a.log?where=contains(line,'error')&follow", "error: one\n");
    fixture_append("a.log", "error, \"two\nok\nerror: thr");
    expect_more(view, "error, \"two\n");
    move("a.log", "a.log.1");
    fixture_put("a.log", "error: four\n");
    expect_more(view, "error: thr\nerror: four\n");
}

Test(follow, new_members_join_a_folder)
{
    fixture_put("d/b.csv", "id,n\n1,x\n");
    struct following *view = start("d?follow", "id,n\n1,x\n");
    fixture_put("d/a.csv", "n;id;more\ny;2;z\n");
    cr_assert(strstr(expect_more(view, "2,y\n").notes, "'more'"));
    fixture_put("d/e/f.csv", "id,@label\n3,a\n4,b\n");
    expect_more(view, "3,\n");
    move("d/b.csv", "d/e/g.csv");
    expect_more(view, "");
    fixture_append("d/e/g.csv", "5,w\n");
    cr_assert_eq(unlink("d/a.csv"), 0);
    expect_more(view, "5,w\n");
}

Test(follow, a_folder_that_starts_empty)
{
    fixture_put("d/a.csv", "");
    struct following *view = start("d?follow&cols=n", "");
    fixture_put("d/e/b.csv", "id,n\n1,x\n");
    expect_more(view, "n\nx\n");
}

Test(follow, more_members_than_stay_open)
{
    for (unsigned i = 10; i < 60; i++)
        fixture_put(fixture_text("d/%u.csv", i), fixture_text("id,n\n%u,x\n", i));
    struct following *view = start("d?follow&header=0", numbered_rows(10, 60, ",x"));
    for (unsigned i = 10; i < 60; i++)
        fixture_append(fixture_text("d/%u.csv", i), fixture_text("%u,y\n", i));
    expect_more(view, numbered_rows(10, 60, ",y"));
    fixture_append("d/10.csv", "0,z\n");
    cr_assert_str_eq(fixture_await(view, 4).bytes, "0,z\n");
    move("d/11.csv", "d/99.csv");
    expect_more(view, "");
}

Test(follow, a_named_view_with_a_join)
{
    fixture_policy(POLICY "views: {v.csv: {from: 't.csv?join=u.csv(id)&where=n>1'}}\n");
    fixture_put("t.csv", "id,n\n1,1\n1,2\n");
    fixture_put("u.csv", "id,name\n1,one\n2,two\n");
    struct following *view = start("v.csv?follow&cols=name,n", "name,n\none,2\n");
    fixture_put("u.csv", "id,name\n2,changed\n");
    fixture_append("t.csv", "2,3\n");
    expect_more(view, "two,3\n");
}

Test(follow, a_process_with_two_inputs)
{
    fixture_policy(POLICY "views:\n  p.csv:\n    process: |\n      state rate = 0\n"
                          "      on \"r.csv\" { rate = r }\n"
                          "      on \"t.csv\" { emit cost = n * rate }\n"
                          "      on end { emit cost = 0 }\n");
    fixture_put("r.csv", "r\n2\n");
    fixture_put("t.csv", "n\n1\n");
    struct following *view = start("p.csv?follow", "cost\n2\n");
    fixture_append("t.csv", "2\n");
    fixture_append("r.csv", "10\n");
    expect_more(view, "20\n");
    fixture_append("t.csv", "3\n");
    cr_assert_str_eq(fixture_await(view, 3).bytes, "30\n");
}

Test(follow, a_limit_ends_it)
{
    fixture_put("t.csv", "id\n1\n");
    struct following *view = start("t.csv?follow&limit=2", "id\n1\n");
    fixture_append("t.csv", "2\n");
    expect_last(view, "2\n", 0, "");
    expect_last(fixture_follow(BEN, "t.csv?follow&limit=0"), "id\n", 0, "");
}

Test(follow, rotation_by_rename)
{
    fixture_put("t.csv", "id,n\n1,a\n");
    struct following *view = start("t.csv?follow", "id,n\n1,a\n");
    move("t.csv", "t.csv.1");
    fixture_append("t.csv.1", "2,b\n");
    expect_more(view, "2,b\n");
    fixture_put("t.csv", "");
    expect_more(view, "");
    fixture_append("t.csv.1", "3,c\n4,d");
    expect_more(view, "3,c\n");
    fixture_append("t.csv", "N,id\ne,5\n");
    expect_more(view, "4,d\n5,e\n");
    expect_more(view, "");
}

Test(follow, rotation_by_truncation)
{
    fixture_put("t.csv", "id,n\n1,a\n2,b\n");
    struct following *view = start("t.csv?follow", "id,n\n1,a\n2,b\n");
    fixture_put("t.csv", "");
    expect_more(view, "");
    fixture_append("t.csv", "n,id\nc,3\n");
    expect_more(view, "3,c\n");
    fixture_put("t.csv", "n,id\nd,4\n");
    expect_more(view, "4,d\n");
    const char *longer = numbered_rows(5, 100, ",e");
    fixture_put("t.csv", fixture_text("id,n\n%s", longer));
    expect_more(view, longer);
    fixture_put("t.csv", fixture_text("id,n\n0,\"f\"\n%s", longer));
    expect_more(view, fixture_text("0,f\n%s", longer));
}

Test(follow, each_new_header_is_noted_whatever_rows_are_hidden)
{
    fixture_put("t.csv", "id,@label\n1,\n");
    struct following *view = start("t.csv?follow", "id\n1\n");
    fixture_put("t.csv", "id,more,@label\n");
    cr_assert(strstr(expect_more(view, "").notes, "'more'"));
    fixture_append("t.csv", "2,x,b\n");
    cr_assert_str_empty(expect_more(view, "").notes);
}

#define SECRET_NAMES USERS "tables: {'**': {public: '*'}, '**/secret*': {label: b}}\n"

Test(follow, a_file_moved_out_of_sight_is_let_go)
{
    fixture_policy(SECRET_NAMES);
    fixture_put("d/t.csv", "id\n1\n");
    struct following *table = start("d/t.csv?follow", "id\n1\n");
    struct following *folder = start("d?follow", "id\n1\n");
    move("d/t.csv", "d/secret.csv");
    fixture_append("d/secret.csv", "2\n");
    expect_more(table, "");
    expect_more(folder, "");
}

Test(follow, a_file_moved_out_of_sight_and_deleted_is_let_go)
{
    fixture_policy(USERS "tables: {'**': {public: '*'}, secret.csv: {label: b}}\n");
    fixture_put("t.csv", "id\n1\n");
    struct following *view = start("t.csv?follow", "id\n1\n");
    move("t.csv", "secret.csv");
    fixture_append("secret.csv", "2\n");
    cr_assert_eq(unlink("secret.csv"), 0);
    expect_more(view, "");
}

Test(follow, a_file_moved_out_of_sight_during_a_sweep_is_let_go)
{
    fixture_policy(SECRET_NAMES);
    fixture_put("d/a.csv", fixture_text("id\n%s", numbered_rows(0, 1000, "")));
    fixture_put("d/t.csv", "id\n");
    struct following *view = fixture_follow(BEN, "d?follow&header=0");
    cr_assert_gt(fixture_sip(view).size, 0);
    move("d/t.csv", "d/secret.csv");
    fixture_append("d/secret.csv", "hidden\n");
    cr_assert_null(strstr(fixture_sweep(view).bytes, "hidden"));
}

Test(follow, a_file_moved_out_of_sight_and_rewritten_during_its_turn_is_let_go)
{
    fixture_policy(SECRET_NAMES);
    fixture_put("t.csv", "id\n");
    struct following *view = start("t.csv?follow", "id\n");
    fixture_append("t.csv", fixture_text("%s1000", numbered_rows(0, 1000, "")));
    watcher_ring_all(fixture_engine()->watcher);
    cr_assert_gt(fixture_sip(view).size, 0);
    move("t.csv", "secret.csv");
    fixture_put("secret.csv", "id\nhidden\n");
    cr_assert_null(strstr(fixture_sweep(view).bytes, "hidden"));
}

Test(follow, a_malformed_row_ends_it_after_the_rows_before)
{
    fixture_put("t.csv", "id,@label\n1,\n");
    struct following *view = start("t.csv?follow", "id\n1\n");
    fixture_append("t.csv", "2,\n3,a\n4,a,x\n5,\n");
    expect_last(view, "2\n3\n", EIO, "fields");
    expect_last(view, "", EIO, "fields");
    expect_last(fixture_follow(BEN, "t.csv?follow"), "id\n1\n2\n3\n", EIO, "fields");
}

Test(follow, a_row_that_is_skipped_later_is_noted)
{
    fixture_policy(USERS "tables: {t.csv: {read: {malformed: skip}}}\n");
    fixture_put("t.csv", "id,@label\n1,\n");
    struct following *view = start("t.csv?follow", "id\n1\n");
    fixture_append("t.csv", "2,a,x\n3,\n");
    cr_assert(strstr(expect_more(view, "3\n").notes, "withheld"));
}

Test(follow, a_new_file_must_fit_the_policy)
{
    fixture_policy(USERS "tables: {t.csv: {public: '*', columns: {pay: {label: b}}}}\n");
    fixture_put("t.csv", "id,pay\n1,9\n");
    struct following *view = start("t.csv?follow", "id,pay\n1,\n");
    fixture_append("t.csv", "2,9\n");
    move("t.csv", "t.csv.1");
    fixture_put("t.csv", "id,wage\n3,9\n");
    expect_last(view, "2,\n", EIO, "");
}

#define PADDING_CELL ",a cell that makes the file large with few rows"

Test(follow, a_large_backlog_and_then_appends)
{
    const char *rows = numbered_rows(0, 30000, PADDING_CELL);
    fixture_put("t.csv", fixture_text("id,note\n%s30000,ha", rows));
    struct following *all = fixture_follow(BEN, "t.csv?follow&header=0");
    struct following *last = start("t.csv?follow&where=id>29998&cols=id", "id\n29999\n");
    struct answer first = fixture_sip(all);
    cr_assert(first.size > 0 && first.size < strlen(rows));
    fixture_append("t.csv", "lf\n30001,x\n");
    expect_more(last, "30000\n30001\n");
    expect_more(all, fixture_text("%s30000,half\n30001,x\n", rows + first.size));
}

Test(follow, truncation_under_a_slow_reader_gives_no_mixed_rows)
{
    const char *rows = numbered_rows(0, 30000, PADDING_CELL);
    fixture_put("t.csv", fixture_text("id,note\n%s", rows));
    struct following *view = fixture_follow(BEN, "t.csv?follow&header=0");
    size_t had = fixture_sip(view).size;
    fixture_put("t.csv", "id,note\n1,new\n");
    struct answer rest = fixture_sweep(view);
    cr_assert_eq(rest.code, EIO, "%s", rest.message);
    cr_assert_eq(strncmp(rest.bytes, rows + had, rest.size), 0);
}

Test(follow, a_late_windows_1252_byte)
{
    const char *rows = numbered_rows(0, 40, ",x");
    fixture_put("t.csv", fixture_text("id,n\n%s", rows));
    struct following *view = start("t.csv?follow&header=0", rows);
    fixture_append("t.csv", "40,caf\xE9\n");
    cr_assert(strstr(expect_more(view, "40,café\n").notes, "not UTF-8"));
    fixture_append("t.csv", "41,\x80\n");
    cr_assert_str_empty(expect_more(view, "41,€\n").notes);
}

Test(follow, reloads_that_do_not_matter)
{
    fixture_put("t.csv", "id\n1\n");
    fixture_put("u.csv", "id\n");
    struct following *view = start("t.csv?follow", "id\n1\n");
    fixture_reload("users: {4001: [a, b, c], 4002: [a]}\ntables: {'**': {public: '*'}}\n");
    fixture_append("t.csv", "2\n");
    expect_more(view, "2\n");
    fixture_reload(USERS "tables: {'**': {public: '*'}, u.csv: {label: b}}\n");
    fixture_append("t.csv", "3\n");
    expect_more(view, "3\n");
}

static void expect_revoked(const char *view, const char *policy)
{
    fixture_reload(POLICY);
    fixture_put("d/t.csv", "id,n\n1,1\n");
    fixture_put("u.csv", "id\n1\n");
    struct following *following = start(view, "id,n\n1,1\n");
    fixture_append("d/t.csv", "1,2\n");
    fixture_reload(policy);
    expect_last(following, "", EACCES, "changed");
}

Test(follow, reloads_that_matter)
{
    expect_revoked("d/t.csv?follow", "users: {4002: []}\ntables: {'**': {public: '*'}}\n");
    expect_revoked("d/t.csv?follow", USERS "tables: {u.csv: {}}\n");
    expect_revoked("d/t.csv?follow",
                   USERS "tables: {'**': {public: '*', columns: {n: {label: b}}}}\n");
    expect_revoked("d?follow", USERS "tables: {'**': {public: '*'}, d/t.csv: {label: b}}\n");
    expect_revoked("d?follow&join=u.csv(id)",
                   USERS "tables: {'**': {public: '*'}, u.csv: {label: b}}\n");
}

Test(follow, a_reload_reaches_a_member_that_was_rotated)
{
    fixture_put("d/a.csv", "id\n1\n");
    fixture_put("d/t.csv", "id\n2\n");
    struct following *view = start("d?follow", "id\n1\n2\n");
    move("d/t.csv", "d/t.csv.1");
    expect_more(view, "");
    fixture_reload(USERS "tables: {'**': {public: '*'}, d/t.csv: {label: b}}\n");
    fixture_append("d/t.csv.1", "3\n");
    expect_last(view, "", EACCES, "changed");
}

Test(follow, keys_that_need_the_last_row_are_refused)
{
    fixture_policy(POLICY "views: {v.csv: {from: 't.csv?sort=id'}}\n");
    fixture_put("t.csv", "id\n1\n");
    const char *const cases[][2] = {{"t.csv?follow&sort=id", "sort"},
                                    {"t.csv?follow&part=1of2", "part"},
                                    {"v.csv?follow", "sort"},
                                    {"t.csv?follow&agg=count()", "bucket"},
                                    {"t.csv?late=1m", "follow"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct answer answer = fixture_stream(BEN, cases[i][0]);
        cr_assert(answer.code == EINVAL && strstr(answer.message, cases[i][1]), "%s: %s",
                  cases[i][0], answer.message);
    }
}
