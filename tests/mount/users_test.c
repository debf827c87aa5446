/* Readers, when the user directory is down or slow, or spells names in its own way. */
#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/buf.h"
#include "tests/support/mock_host.h"

#define TABLES "tables: {t.csv: {rules: [{where: id > 1, label: medical}]}}\n"
#define BY_GROUP "groups: {doctors: [medical]}\n" TABLES
#define ALL "id\n1\n2\n"
#define PUBLIC "id\n1\n"

TestSuite(mount_users, .init = mock_prepare, .fini = mounted_clean_up, .timeout = 120);

static void start(const char *policy)
{
    mounted_put("t.csv", "w", ALL);
    mounted_put("cridfs.yaml", "w", policy);
    mounted_start(NULL);
}

/* It has every reader looked up again, as a minute would. */
static void reload(void)
{
    struct command_outcome done = mounted_command("reload", mounted_path("mnt"), NULL);
    cr_assert_eq(done.status, 0, "%s", done.output);
}

static void expect_view(uid_t uid, const char *view)
{
    cr_expect_str_eq(mounted_read(uid, "t.csv"), view, "uid %u", uid);
}

static void expect_outage(uid_t uid)
{
    mounted_expect_refusal(uid, "t.csv", EIO, "user database");
}

Test(mount_users, a_failing_directory_is_an_error)
{
    start(BY_GROUP);
    expect_view(CAROL, ALL);
    mock_put("failing", "");
    expect_view(CAROL, ALL);
    reload();
    expect_outage(CAROL);
    expect_outage(DAVE);
    mock_remove("failing");
    AWAIT(mounted_stat(CAROL, "t.csv", NULL) == 0);
    expect_view(CAROL, ALL);
    mounted_stop();
}

Test(mount_users, a_short_list_of_groups_is_an_error)
{
    start(BY_GROUP);
    expect_view(CAROL, ALL);
    mock_put("no-groups", "");
    reload();
    expect_outage(CAROL);
    expect_outage(DAVE);
    expect_view(ERIN, PUBLIC);
    mounted_stop();
}

Test(mount_users, accounts_that_vanish_are_an_error)
{
    start(BY_GROUP);
    expect_view(CAROL, ALL);
    expect_view(ERIN, PUBLIC);
    expect_view(NO_ACCOUNT, PUBLIC);
    mock_put("group", "root:x:0:\n");
    reload();
    expect_outage(CAROL);
    expect_outage(DAVE);
    mock_put("passwd", "root:x:0:0:::\n");
    reload();
    expect_outage(CAROL);
    expect_outage(DAVE);
    expect_view(ERIN, PUBLIC);
    expect_view(NO_ACCOUNT, PUBLIC);
    mounted_put("cridfs.yaml", "w", "groups: {root: [medical]}\n" TABLES);
    reload();
    expect_view(CAROL, PUBLIC);
    mounted_stop();
}

Test(mount_users, a_named_user_who_vanishes_gets_an_error)
{
    start("users: {carol: [medical], DAVE: [medical], 7004: [medical]}\n" TABLES);
    mock_put("passwd", "root:x:0:0:::\n");
    expect_outage(CAROL);
    expect_outage(DAVE);
    expect_view(NO_ACCOUNT, ALL);
    mounted_stop();
}

Test(mount_users, real_changes_take_effect)
{
    start("users: {erin: [medical]}\n" BY_GROUP);
    expect_view(CAROL, ALL);
    expect_view(ERIN, ALL);
    mock_put("group", MOCK_GROUPS("dave"));
    mock_put("passwd", "carol:x:7001:8003:::\nother:x:7003:8003:::\nerin:x:7004:8003:::\n");
    expect_view(NO_ACCOUNT, ALL);
    reload();
    expect_view(CAROL, PUBLIC);
    expect_view(ERIN, PUBLIC);
    mounted_stop();
}

Test(mount_users, names_need_not_be_canonical)
{
    start("users: {'CORP\\erin': [medical]}\ngroups: {Doctors: [medical]}\n" TABLES);
    expect_view(CAROL, ALL);
    expect_view(NO_ACCOUNT, PUBLIC);
    struct command_outcome done = mounted_command("query", mounted_path("data"), "t.csv", "--as",
                                                  "erin", "--index", mounted_path("other"), NULL);
    cr_expect_str_eq(done.output, ALL);
    /* The id that a name once stood for grants nothing by itself. */
    mock_put("passwd", "other:x:7003:8003:::\nerin:x:7005:8003:::\n");
    expect_view(ERIN, PUBLIC);
    expect_view(7005, ALL);
    mounted_stop();
}

Test(mount_users, names_that_failed_at_the_mount_are_looked_up_for_a_reader)
{
    mock_put("failing", "");
    start("users: {Erin: [medical]}\n" TABLES);
    mock_remove("failing");
    expect_view(ERIN, ALL);
    mounted_stop();
}

Test(mount_users, a_reader_costs_few_look_ups_however_many_names)
{
    struct buf policy = {0};
    buf_add_string(&policy, TABLES "users:\n  Carol: [medical]\n");
    for (int i = 0; i < 2000; i++)
        buf_printf(&policy, "  user%d: [medical]\n", i);
    start(buf_string(&policy));
    buf_free(&policy);
    mock_remove("calls");
    expect_view(CAROL, ALL);
    cr_expect_str_eq(mock_get("calls"), "7001\nCarol\n");
    mounted_stop();
}

static void read_all(const void *path)
{
    char text[sizeof ALL] = "";
    int fd = open(path, O_RDONLY);
    READER_CHECK(read(fd, text, sizeof text) == sizeof ALL - 1 && strcmp(text, ALL) == 0);
}

static void find_nothing(const void *path)
{
    READER_CHECK(open(path, O_RDONLY) < 0 && errno == ENOENT);
}

static void list(const void *path)
{
    DIR *folder = opendir(path);
    READER_CHECK(folder && readdir(folder));
}

static void upload(const void *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    READER_CHECK(write(fd, ALL, sizeof ALL - 1) == sizeof ALL - 1 && close(fd) == 0);
}

static void ask_who(const void *path)
{
    char text[64] = "";
    READER_CHECK(read(open(path, O_RDONLY), text, sizeof text - 1) > 0 && strstr(text, "medical"));
}

Test(mount_users, a_slow_look_up_holds_up_nobody_else)
{
    enum { READERS = 16 }; /* more than there are FUSE threads */
    start("groups: {doctors: [medical]}\nuploads: {new.csv: {allow: medical}}\n"
          "tables: {t.csv: {label: medical}, new.csv: {label: medical}}\n");
    mock_put("hold-7001", "");
    pid_t readers[READERS] = {
        mounted_spawn(CAROL, find_nothing, mounted_path("mnt/absent.csv")),
        mounted_spawn(CAROL, list, mounted_path("mnt")),
        mounted_spawn(CAROL, upload, mounted_path("mnt/new.csv")),
        mounted_spawn(CAROL, ask_who, mounted_path("mnt/.cridfs/whoami")),
    };
    for (int i = 4; i < READERS; i++)
        readers[i] = mounted_spawn(CAROL, read_all, mounted_path("mnt/t.csv"));
    pid_t impatient = mounted_spawn(CAROL, read_all, mounted_path("mnt/t.csv"));
    AWAIT(*mock_get("held-7001"));
    for (int i = 0; i < 20; i++)
        expect_view(DAVE, ALL);
    cr_expect_str_eq(mounted_list(DAVE, ""), ". .. t.csv ");
    kill(impatient, SIGKILL);
    cr_expect_not(mounted_join(impatient));
    mock_remove("hold-7001");
    for (int i = 0; i < READERS; i++)
        cr_expect(mounted_join(readers[i]), "reader %d", i);
    cr_expect_str_eq(mounted_read(DAVE, "new.csv"), ALL);
    mounted_stop();
}

Test(mount_users, a_slow_reload_holds_up_no_reader)
{
    enum { RELOADS = 13 }; /* more than there are FUSE threads */
    start("users: {Erin: [medical]}\n" BY_GROUP);
    mock_put("hold-Erin", "");
    pid_t reloads[RELOADS];
    int outputs[RELOADS];
    for (int i = 0; i < RELOADS; i++)
        reloads[i] = mounted_launch((const char *[]){"cridfs", "reload", mounted_path("mnt"), NULL},
                                    &outputs[i]);
    AWAIT(*mock_get("held-Erin"));
    expect_view(DAVE, ALL);
    mock_remove("hold-Erin");
    for (int i = 0; i < RELOADS; i++) {
        cr_expect(mounted_join(reloads[i]));
        close(outputs[i]);
    }
    mounted_stop();
}

/* Autofs has every other process group wait until the mount is there. */
Test(mount_users, a_daemon_mounts_from_its_callers_process_group)
{
    if (getpgrp() == 0) /* It is outside this PID namespace. */
        cr_assert_eq(setpgid(0, 0), 0);
    struct command_outcome done = mounted_command(
        "mount", mounted_path("data"), mounted_path("mnt"), "--index", mounted_path("index"), NULL);
    cr_assert_eq(done.status, 0, "%s", done.output);
    cr_expect_str_eq(mock_get("mounted-by"), mounted_text("%d\n", getpgrp()));
    cr_expect_eq(mounted_command("umount", mounted_path("mnt"), NULL).status, 0);
}

Test(mount_users, a_process_is_a_folder_only_to_those_who_may_see_it)
{
    long long size;
    mounted_put(
        "cridfs.yaml", "w",
        "users: {2001: [a]}\nviews: {p: {label: a, process: 'on end { emit o: n = 1 }'}}\n");
    mounted_start(NULL);
    cr_assert_str_eq(mounted_list(2001, "p"), ". .. o.csv ");
    cr_assert_eq(mounted_stat(2002, "p", &size), ENOENT);
    cr_assert_eq(mounted_stat(2002, "p?limit=1", &size), ENOENT);
    cr_assert_str_eq(mounted_read(2001, "p/o.csv"), "n\n1\n");
    mounted_stop();
}
