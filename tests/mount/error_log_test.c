/* The readers' error logs, without a mount. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "fs/error_log.h"

static struct error_log *error_log;
static struct buf lines;

static void open_error_log(void)
{
    struct error err;
    cr_assert_eq(error_log_open(256 << 10, &error_log, &err), 0);
}

static void close_error_log(void)
{
    error_log_close(error_log);
    buf_free(&lines);
}

TestSuite(mount_error_log, .init = open_error_log, .fini = close_error_log);

static const char *lines_of(uid_t uid)
{
    lines.len = 0;
    error_log_read(error_log, uid, &lines);
    return buf_string(&lines);
}

static void flood(uid_t uid)
{
    for (int i = 1; i <= 3000; i++) {
        char message[32];
        snprintf(message, sizeof message, "number %d.", i);
        error_log_add(error_log, (struct topic){uid, "", "t.csv"}, message);
    }
}

Test(mount_error_log, an_entry_is_one_line)
{
    error_log_add(error_log, (struct topic){1, "a: b", "c\r\u2028é"}, "d: e\nf");
    cr_expect_str_eq(strchr(lines_of(1), ' '), " a%3A b/c%0D%E2%80%A8é: d: e%0Af\n");
    cr_expect_str_eq(lines_of(2), "");
}

Test(mount_error_log, a_restated_line_moves_to_the_end)
{
    struct topic topic = {1, "", "t.csv"};
    error_log_add_notes(error_log, topic, "one\ntwo\n");
    error_log_restate(error_log, topic, "one");
    const char *text = lines_of(1);
    cr_expect(strstr(text, "two") && strstr(text, "one") > strstr(text, "two"), "%s", text);
}

Test(mount_error_log, the_oldest_lines_and_the_quietest_readers_make_way)
{
    flood(1);
    cr_expect(strstr(lines_of(1), "number 3000.\n") && !strstr(lines_of(1), "number 1.\n"));
    cr_expect(lines.len <= 64 << 10 && lines.data[20] == ' ');
    for (uid_t uid = 2; uid < 8; uid++)
        flood(uid);
    cr_expect_str_eq(lines_of(1), "");
    cr_expect(strstr(lines_of(7), "number 3000.\n"));
}
