/* A policy that other users can change, and a DATA that they can read, are refused. */
#include <stdint.h>
#include <string.h>
#include <sys/xattr.h>

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include "tests/support/mock_host.h"

#define USERS "users: {7001: [medical]}\n"
#define PROTECTS "tables: {t.csv: {label: medical}}\n"
#define PUBLISHES "tables: {t.csv: {}}\n"

static void prepare(void)
{
    mock_prepare();
    mounted_put("t.csv", "w", "id\n1\n");
    mounted_put("cridfs.yaml", "w", USERS PROTECTS);
    cr_assert_eq(chdir(mounted_path(".")), 0);
}

TestSuite(mount_outsiders, .init = prepare, .fini = mounted_clean_up, .timeout = 120);

static void set(const char *path, uid_t owner, gid_t group, mode_t mode)
{
    cr_assert(chown(path, owner, group) == 0 && chmod(path, mode) == 0, "%s", path);
}

/* Leaves the file's own group no access. */
static void share_with(const char *path, uint16_t tag, id_t id, uint16_t access)
{
    struct posix_acl_xattr_entry named = {tag, access, id}, group = {ACL_GROUP_OBJ, 0, 0};
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } list = {{POSIX_ACL_XATTR_VERSION},
              {{ACL_USER_OBJ, 7, 0},
               tag == ACL_USER ? named : group,
               tag == ACL_USER ? group : named,
               {ACL_MASK, 7, 0},
               {ACL_OTHER, 0, 0}}};
    if (setxattr(path, "system.posix_acl_access", &list, sizeof list, 0) != 0)
        cr_skip_test("the file system has no access lists");
}

/* With `mention` NULL, it must mount. */
#define EXPECT_MOUNT(mention, ...)                                                                 \
    expect_mount(mounted_command("mount", "data", "mnt", "--index", "index", __VA_ARGS__),         \
                 mention, __LINE__)

static void expect_mount(struct command_outcome done, const char *mention, int line)
{
    cr_expect_eq(done.status, mention ? 1 : 0, "line %d: %s", line, done.output);
    cr_expect(!mention || strstr(done.output, mention), "line %d: %s", line, done.output);
    if (done.status == 0)
        cr_assert_eq(mounted_command("umount", "mnt", NULL).status, 0);
}

Test(mount_outsiders, data_must_be_closed)
{
    static const mode_t OPEN[] = {0755, 0711, 0704, 0750, 0710};
    for (size_t i = 0; i < sizeof OPEN / sizeof *OPEN; i++) {
        set("data", 0, DOCTORS, OPEN[i]);
        EXPECT_MOUNT("chmod 700", NULL);
    }
    EXPECT_MOUNT(NULL, "--open-data", NULL);
    struct command_outcome done = mounted_command("check", "data", "--index", "index", NULL);
    cr_expect(done.status == 0 && strstr(done.output, "other users could read"), "%s", done.output);
    set("data", 0, STAFF, 0750); /* It is some users' primary group. */
    EXPECT_MOUNT("gid 8003", NULL);
    set("data", CAROL, EMPTY, 0750);
    set("data/cridfs.yaml", CAROL, 0, 0600);
    EXPECT_MOUNT(NULL, NULL);
    mock_put("unlisted", "");
    EXPECT_MOUNT("gid 8002", NULL);
    set("data", CAROL, 0, 0750);
    EXPECT_MOUNT(NULL, NULL);
}

Test(mount_outsiders, open_data_is_allowed_where_it_gives_nothing_away)
{
    set("data", 0, 0, 0755);
    set(".", 0, 0, 0700);
    EXPECT_MOUNT(NULL, NULL);
    set(".", 0, 0, 0755);
    mounted_put("cridfs.yaml", "w", PROTECTS);
    EXPECT_MOUNT(NULL, NULL);
}

Test(mount_outsiders, a_reload_may_not_begin_to_protect_open_data)
{
    set("data", 0, 0, 0755);
    for (int is_allowed = 0; is_allowed < 2; is_allowed++) {
        mounted_put("cridfs.yaml", "w", USERS PUBLISHES);
        mounted_start_with(is_allowed ? "--open-data" : NULL, NULL);
        mounted_put("cridfs.yaml", "w", USERS PROTECTS);
        struct command_outcome done = mounted_command("reload", "mnt", NULL);
        cr_expect_eq(done.status, !is_allowed, "%s", done.output);
        cr_expect_eq(mounted_stat(DAVE, "t.csv", NULL), is_allowed ? ENOENT : 0);
        mounted_stop();
    }
}

Test(mount_outsiders, access_lists_count)
{
    share_with("data", ACL_USER, DAVE, ACL_EXECUTE);
    EXPECT_MOUNT("uid 7002", NULL);
    share_with("data", ACL_GROUP, DOCTORS, ACL_READ | ACL_EXECUTE);
    EXPECT_MOUNT("gid 8001", NULL);
    share_with("data/cridfs.yaml", ACL_USER, DAVE, ACL_WRITE);
    EXPECT_MOUNT("writable by uid 7002", "--open-data", NULL);
    set("data/cridfs.yaml", 0, DOCTORS, 0600);
    share_with("data/cridfs.yaml", ACL_USER, DAVE, ACL_READ);
    EXPECT_MOUNT(NULL, "--open-data", NULL);
    share_with("data", ACL_GROUP, EMPTY, ACL_READ | ACL_EXECUTE);
    EXPECT_MOUNT(NULL, NULL);
}

Test(mount_outsiders, the_policy_must_be_its_owners_alone)
{
    cr_assert(mkdir("etc", 0755) == 0 && rename("data/cridfs.yaml", "etc/p.yaml") == 0);
    static const struct {
        const char *path;
        uid_t owner;
        gid_t group;
        mode_t mode;
        const char *mention;
    } CASES[] = {
        {"etc/p.yaml", 0, DOCTORS, 0664, "writable by the members of gid 8001"},
        {"etc/p.yaml", 0, STAFF, 0664, "writable by the members of gid 8003"},
        {"etc/p.yaml", 0, 0, 0602, "writable by others"},
        {"etc/p.yaml", CAROL, EMPTY, 0664, NULL},
        {"etc", 0, 0, 0777, "all users can replace"},
        {"etc", 0, DOCTORS, 0775, "gid 8001 can replace"},
        {"etc", DAVE, 0, 0755, "uid 7002 can replace"},
        {"etc", DAVE, 0, 01777, "uid 7002 can replace"},
        {"etc", CAROL, EMPTY, 0775, NULL},
        {"etc", 0, 0, 01777, NULL},
        {".", 0, 0, 0777, "all users can replace"},
        {".", 0, 0, 0700, NULL},
        {"etc", 0, 0, 0777, NULL},
    };
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++) {
        set(CASES[i].path, CASES[i].owner, CASES[i].group, CASES[i].mode);
        EXPECT_MOUNT(CASES[i].mention, "--config", "etc/p.yaml", NULL);
    }
}

Test(mount_outsiders, links_to_the_policy_count)
{
    cr_assert(mkdir("links", 0755) == 0 && mkdir("etc", 0755) == 0 &&
              rename("data/cridfs.yaml", "etc/p.yaml") == 0 &&
              symlink("../etc/p.yaml", "links/p.yaml") == 0 &&
              symlink(mounted_path("links/p.yaml"), "data/cridfs.yaml") == 0);
    EXPECT_MOUNT(NULL, NULL);
    set("links", 0, 0, 0777);
    EXPECT_MOUNT("links; run chmod go-w", NULL);
    set("links", 0, 0, 01777);
    EXPECT_MOUNT(NULL, NULL);
    set("etc", 0, 0, 0777);
    EXPECT_MOUNT("etc; run chmod go-w", NULL);
}
