/* The commands that need no mount, run as a user runs them. */
#include "base/util.h"
#include "tests/support/shell_fixture.h"

static void set_up(void)
{
    shell_set_up();
    expect_output("mkdir -p data/old; printf 'id,age\\n1,30\\n2,50\\n' > data/t.csv;"
                  "printf 'x\\n7\\n' > data/old/u.csv",
                  "");
}

TestSuite(cli, .init = set_up, .fini = shell_tear_down);

Test(cli, every_command_has_help)
{
    const char *names[] = {"mount", "umount", "reload",  "query", "index",
                           "check", "init",   "upgrade", "path"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        cr_expect_eq(shell("cridfs %s --help | grep '^Usage: cridfs %s '", names[i], names[i]), 0);
        cr_expect_eq(shell("cridfs --help | grep '^  %s '", names[i]), 0);
    }
    cr_expect_eq(shell("cridfs --version | grep '^cridfs [0-9]'"), 0);
}

Test(cli, wrong_usage_exits_2_and_says_why)
{
    const char *cases[][2] = {
        {"cridfs", "Usage"},
        {"cridfs qeury", "did you mean 'query'?"},
        {"cridfs mount data", "needs DATA MNT"},
        {"cridfs index data more", "'more'"},
        {"cridfs index data --thraeds=2", "did you mean '--threads'?"},
        {"cridfs index data -x", "'-x'"},
        {"cridfs index data --config", "--config needs a value"},
        {"cridfs index data --index a --index b", "twice"},
        {"cridfs index data --as root", "does not take --as"},
        {"cridfs index data --threads 0", "--threads"},
        {"cridfs index data --memory 512", "--memory"},
        {"cridfs index data --index-size lots", "'lots'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_failure(cases[i][0], 2, cases[i][1]);
}

Test(cli, query_takes_the_paths_of_a_mount)
{
    expect_output("cridfs --threads 1 query data 't.csv?where=age<40' --memory=64MiB",
                  "id,age\n1,30\n");
    expect_output("cridfs query data view/old/u.csv", "x\n7\n");
    expect_output("cridfs query data 't.csv?cols=2&stream'", "age\n30\n50\n");
    expect_output("cridfs query data \"$(cridfs path old/u.csv 'where=x/7 = 1')\"", "x\n7\n");
    expect_output("mv data/old data/view; cridfs query data view/u.csv", "x\n7\n");
    expect_failure("cridfs query data view/t.csv", 1, "cridfs: ");
}

Test(cli, query_reads_as_another_user)
{
    expect_output("echo '{users: {61001: [hr]}, tables: {t.csv: {public: \"*\", columns: {age: "
                  "{label: hr}}}}}'"
                  "> data/cridfs.yaml; cridfs query data t.csv --as 61001",
                  "id,age\n1,30\n2,50\n");
    expect_output("cridfs query data t.csv --as nobody", "id,age\n1,\n2,\n");
    expect_failure("cridfs query data t.csv --as no-such-user", 1, "no-such-user");
}

Test(cli, a_failed_query_prints_no_rows)
{
    expect_failure("echo 3,old >> data/t.csv; cridfs query data 't.csv?where=age<40'", 1, "old");
    expect_failure("cridfs query data 't.csv?where=age/2<40'", 1, "%2F");
    expect_failure("cridfs path t.csv limt=1", 1, "did you mean 'limit'?");
}

Test(cli, a_full_disk_is_an_error_and_a_closed_pipe_is_not)
{
    expect_failure("cridfs query data t.csv > /dev/full", 1, "No space left");
    expect_failure("cridfs path t.csv limit=1 > /dev/full", 1, "No space left");
    expect_output("(echo n; seq 100000) > data/n.csv; cridfs query data n.csv | head -1", "n\n");
    cr_expect_str_empty(errors.data);
}

Test(cli, index_and_check_go_on_after_a_bad_table)
{
    expect_output("cridfs index data", "2 tables indexed, 0.0 MB\n");
    expect_output("cridfs check data | tail -1", "2 tables checked, no faults\n");
    expect_failure("printf 'a,b\\n1,2\\n\"open,3\\n' | tee data/a.csv > data/z.csv;"
                   "cridfs index data",
                   1, "2 of 4 tables");
    cr_expect_eq(shell("cridfs check data"), 1);
    cr_expect(strstr(out.data, "a.csv:3") && strstr(out.data, "z.csv:3"), "%s", out.data);
    expect_failure("printf 'tables: {}\\nuser: {}\\n' > data/cridfs.yaml; cridfs check data", 1,
                   "cridfs.yaml:2");
}

Test(cli, init_names_every_table_however_it_is_spelled)
{
    expect_output("for name in 'a[1]' 'b*?' 'c\\d' '\"e\": #' $'f\\ng' $'h\\xff' $'h\\xfe' é É T;"
                  "do cp data/t.csv \"data/$name.csv\"; done; echo x >data/x.csv; umask 0;"
                  "cridfs init data | head -1",
                  "Wrote data/cridfs.yaml, which names 13 tables\n");
    expect_output("stat -c %a data/cridfs.yaml; cridfs check data | tail -1",
                  "600\n13 tables checked, no faults\n");
    cr_expect_str_empty(errors.data, "%s", errors.data);
    expect_failure("cp data/t.csv data/bxy.csv; cridfs query data bxy.csv --auths unreviewed", 1,
                   "cridfs: ");
}

Test(cli, init_never_overwrites_and_leaves_nothing_when_it_fails)
{
    expect_failure("echo mine > data/cridfs.yaml; cridfs init data", 1, "exists");
    expect_output("cridfs init data --config p.yaml | head -1; cat data/cridfs.yaml",
                  "Wrote p.yaml, which names 2 tables\nmine\n");
    expect_failure("cridfs init nowhere --config q.yaml", 1, "nowhere");
    cr_expect_neq(access("q.yaml", F_OK), 0);
}
