/* The commands that need no mount, run as a user runs them. */
#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/util.h"

static char home[] = "/tmp/cridfs-cli-XXXXXX";
static struct buf out, errors;

static void read_all(FILE *file, struct buf *text)
{
    char piece[4096];
    text->len = 0;
    rewind(file);
    for (size_t len; (len = fread(piece, 1, sizeof piece, file));)
        buf_add(text, piece, len);
    buf_string(text);
    fclose(file);
}

/* Runs a shell script in which `cridfs` is the program under test, and gives its exit status. */
PRINTF_LIKE(1) static int shell(const char *format, ...)
{
    char script[2048] = "cridfs() { \"$CRIDFS\" \"$@\"; }; ";
    va_list args;
    va_start(args, format);
    vsnprintf(script + strlen(script), sizeof script - strlen(script), format, args);
    va_end(args);
    FILE *out_file = tmpfile(), *error_file = tmpfile();
    cr_assert(out_file && error_file);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(out_file), STDOUT_FILENO);
        dup2(fileno(error_file), STDERR_FILENO);
        execlp("bash", "bash", "-o", "pipefail", "-ec", script, NULL);
        _exit(127);
    }
    int status = 0;
    cr_assert_eq(waitpid(child, &status, 0), child);
    read_all(out_file, &out);
    read_all(error_file, &errors);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void expect_output(const char *script, const char *wanted)
{
    cr_expect_eq(shell("%s", script), 0, "%s: %s", script, errors.data);
    cr_expect_str_eq(out.data, wanted, "%s: %s", script, out.data);
}

static void expect_failure(const char *script, int status, const char *cause)
{
    cr_expect_eq(shell("%s", script), status, "%s: %s", script, errors.data);
    cr_expect_str_empty(out.data, "%s: %s", script, out.data);
    cr_expect(strstr(errors.data, cause), "%s: %s", script, errors.data);
}

static void set_up(void)
{
    cr_assert_not_null(getenv("CRIDFS"), "CRIDFS must name the program; make test sets it");
    cr_assert(mkdtemp(home) && chdir(home) == 0 && setenv("XDG_CACHE_HOME", home, 1) == 0);
    umask(077);
    expect_output("mkdir -p data/old; printf 'id,age\\n1,30\\n2,50\\n' > data/t.csv;"
                  "printf 'x\\n7\\n' > data/old/u.csv",
                  "");
}

static void tear_down(void)
{
    shell("rm -rf %s", home);
    buf_free(&out);
    buf_free(&errors);
}

TestSuite(cli, .init = set_up, .fini = tear_down);

Test(cli, every_command_has_help)
{
    const char *names[] = {"mount", "umount", "reload", "query", "index", "check", "init", "path"};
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
    expect_output("echo '{users: {61001: [hr]}, tables: {t.csv: {columns: {age: {label: hr}}}}}'"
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
    expect_output("seq 100000 > data/n.csv; cridfs query data n.csv | head -1", "1\n");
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
                  "do cp data/t.csv \"data/$name.csv\"; done; umask 0; cridfs init data",
                  "Wrote data/cridfs.yaml, which names 12 tables\n");
    expect_output("stat -c %a data/cridfs.yaml; cridfs check data | tail -1",
                  "600\n12 tables checked, no faults\n");
    cr_expect_str_empty(errors.data, "%s", errors.data);
    expect_failure("cp data/t.csv data/bxy.csv; cridfs query data bxy.csv", 1, "cridfs: ");
}

Test(cli, init_never_overwrites_and_leaves_nothing_when_it_fails)
{
    expect_failure("echo mine > data/cridfs.yaml; cridfs init data", 1, "exists");
    expect_output("cridfs init data --config p.yaml; cat data/cridfs.yaml",
                  "Wrote p.yaml, which names 2 tables\nmine\n");
    expect_failure("cridfs init nowhere --config q.yaml", 1, "nowhere");
    cr_expect_neq(access("q.yaml", F_OK), 0);
}
