/* The audit log's file: its chain, and what it survives. */
#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/audit_file.h"
#include "policy/audit_read.h"

static char home[] = "/tmp/cridfs-audit-XXXXXX";
static struct audit_file file = {.fd = -1};
static struct buf contents;

static void prepare(void)
{
    cr_assert(mkdtemp(home) && chdir(home) == 0);
}

static void clean_up(void)
{
    audit_file_close(&file);
    buf_free(&contents);
    unlink("log");
    unlink("old");
    rmdir(home);
}

TestSuite(audit, .init = prepare, .fini = clean_up, .timeout = 120);

static int append(const char *view)
{
    struct audit_draft draft = {0};
    struct error err;
    audit_line_describe(&(struct audit_record){.event = AUDIT_OPEN, .uid = 7, .view = view},
                        &draft.fields);
    int code = audit_file_append(&file, "log", &draft, 0, &err);
    buf_free(&draft.fields);
    return code;
}

static void keep_view(const struct audit_entry *entry, void *context)
{
    buf_add_string(context, entry->view);
}

static struct audit_summary summary_of(const char *path)
{
    struct audit_summary summary;
    struct error err;
    contents.len = 0;
    cr_assert_eq(audit_read(path, keep_view, &contents, &summary, &err), 0, "%s", err.message);
    return summary;
}

static struct audit_summary expect_sound(const char *path, uint64_t lines)
{
    struct audit_summary summary = summary_of(path);
    cr_expect_eq(summary.fault.code, 0, "%s", summary.fault.message);
    cr_expect_eq(summary.lines, lines);
    return summary;
}

static off_t log_size(void)
{
    struct stat status;
    cr_assert_eq(stat("log", &status), 0);
    return status.st_size;
}

/* Copies the log's four lines to `old` in the order of the digits. `e` is an edited second line,
 * and `x` is junk. */
static void rearrange(const char *order)
{
    char lines[4][512];
    FILE *in = fopen("log", "r"), *out = fopen("old", "w");
    cr_assert(in && out);
    for (int i = 0; i < 4; i++)
        cr_assert(fgets(lines[i], sizeof lines[i], in));
    for (; *order; order++) {
        if (*order == 'e')
            lines[1][strlen("{\"time\":\"")] = '1';
        fputs(*order == 'x' ? "{junk\n" : lines[*order == 'e' ? 1 : *order - '1'], out);
    }
    fclose(in);
    fclose(out);
}

Test(audit, tampering_names_the_first_bad_line)
{
    static const char *const cases[][2] = {
        {"234", "old:1:"},   {"134", "old:2:"},   {"1324", "old:2:"},
        {"12234", "old:3:"}, {"1e34", "old:2:"},  {"12x34", "old:3:"},
        {"x1234", "old:1:"}, {"1234x", "old:5:"}, {"12341", "old:5:"},
    };
    for (int i = 0; i < 4; i++)
        cr_assert_eq(append("t.csv"), 0);
    expect_sound("log", 4);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        rearrange(cases[i][0]);
        struct audit_summary summary = summary_of("old");
        cr_expect(strstr(summary.fault.message, cases[i][1]), "%s: %s", cases[i][0],
                  summary.fault.message);
    }
}

Test(audit, a_crash_at_any_byte_is_survived)
{
    cr_assert(append("a") == 0 && append("b") == 0);
    off_t size = log_size();
    for (off_t cut = 0; cut <= size; cut += cut < size - 8 ? 13 : 1) {
        file.last = (struct audit_hash){0};
        cr_assert(truncate("log", 0) == 0 && append("a") == 0 && append("b") == 0);
        cr_assert_eq(truncate("log", cut), 0);
        struct audit_summary before = summary_of("log");
        cr_expect_eq(before.fault.code, 0);
        cr_assert_eq(append("c"), 0);
        cr_expect_eq(expect_sound("log", before.lines + 1).torn, before.torn);
    }
}

Test(audit, two_crashes_in_a_row_are_survived)
{
    cr_assert(append("a") == 0 && append("b") == 0);
    cr_assert(truncate("log", log_size() - 9) == 0 && append("c") == 0);
    cr_assert(truncate("log", log_size() - 9) == 0 && append("d") == 0);
    cr_expect_eq(expect_sound("log", 2).torn, 2);
}

Test(audit, a_line_with_no_hash_does_not_pass_for_a_torn_one)
{
    cr_assert(append("a") == 0 && append("b") == 0);
    cr_assert_eq(truncate("log", log_size() - AUDIT_SEAL_BYTES - 1), 0);
    cr_assert_eq(write(file.fd, "}", 1), 1);
    struct audit_summary as_last = summary_of("log");
    cr_expect(strstr(as_last.fault.message, "log:2:"));
    cr_assert_eq(append("c"), 0);
    struct audit_summary chained = summary_of("log");
    cr_expect(strstr(chained.fault.message, "log:2:"));
}

Test(audit, a_rotated_log_is_continued)
{
    cr_assert(append("a") == 0 && rename("log", "old") == 0 && append("b") == 0);
    struct audit_summary old = expect_sound("old", 1), renamed = expect_sound("log", 1);
    cr_expect_str_eq(renamed.continues.string, old.last.string);
    cr_assert(truncate("log", 0) == 0 && append("c") == 0);
    struct audit_summary truncated = expect_sound("log", 1);
    cr_expect_str_eq(truncated.continues.string, renamed.last.string);
}

Test(audit, a_write_that_does_not_fit_leaves_nothing)
{
    struct rlimit before;
    cr_assert(append("a") == 0 && getrlimit(RLIMIT_FSIZE, &before) == 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)log_size() + 20, before.rlim_max});
    int code = append("b");
    setrlimit(RLIMIT_FSIZE, &before);
    cr_expect_eq(code, EFBIG);
    cr_assert_eq(append("c"), 0);
    cr_expect_eq(expect_sound("log", 2).torn, 0);
}

Test(audit, processes_share_one_chain)
{
    enum { WRITERS = 4, LINES = 20 };
    for (int i = 0; i < WRITERS; i++) {
        if (fork() != 0)
            continue;
        for (int line = 0; line < LINES; line++)
            append("a");
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
    expect_sound("log", (uint64_t)WRITERS * LINES);
}

Test(audit, any_bytes_stay_text)
{
    cr_assert_eq(append("\"}\n\\\x1b é \xff \xed\xa0\x80 \xc0\x80 \xf4\x90\x80\x80"), 0);
    expect_sound("log", 1);
    cr_expect_str_eq(buf_string(&contents), "\"}\n\\\x1b é %FF %ED%A0%80 %C0%80 %F4%90%80%80");
}
