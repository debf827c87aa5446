/* Plain files stand in for the kernel's. */
#include "programs/cgroup.h"
#include "tests/support/shell_fixture.h"

static struct cgroup own;

static void set_up(void)
{
    shell_set_up();
    snprintf(own.path, sizeof own.path, "%s/own", home);
    cr_assert_eq(shell("mkdir own; echo cpuset cpu io memory >own/cgroup.controllers;"
                       "echo %d >own/cgroup.procs",
                       getpid()),
                 0);
}

TestSuite(cgroup, .init = set_up, .fini = shell_tear_down, .timeout = 120);

Test(cgroup, each_sandbox_gets_a_bounded_group)
{
    const struct cgroup filters = cgroup_divide(&own, 0);
    cr_assert(*filters.path);
    expect_output("cd own; cat cgroup.subtree_control filters/cpu.weight", "+cpu +memory10");
    cr_expect_eq(shell("grep -qx %d own/daemon/cgroup.procs", getpid()), 0);
    for (unsigned kills = 0; kills < 2; kills++) {
        struct cgroup group;
        struct error err;
        cr_assert_eq(cgroup_add(&filters, kills, &(struct filter){.memory = 8 << 20}, &group, &err),
                     0);
        cr_expect_eq(shell("cd %s; grep -qx 16777216 memory.max; grep -qx 1 memory.oom.group;"
                           "printf 'oom 0\\noom_kill %u\\n' >memory.events",
                           group.path, kills),
                     0);
        cr_expect_eq(cgroup_remove(&group), kills > 0);
        cr_expect_str_empty(group.path);
    }
}

Test(cgroup, one_that_is_not_ours_is_left_alone)
{
    shell("cp -r own a.service; cp -r own poor; echo cpuset memory >poor/cgroup.controllers;"
          "echo 1 >>own/cgroup.procs");
    cr_expect_eq(*cgroup_divide(&own, 0).path, 0);
    cr_expect_eq(*cgroup_divide(&(struct cgroup){"a.service"}, 0).path, 0);
    cr_expect_eq(*cgroup_divide(&(struct cgroup){"poor"}, 0).path, 0);
    expect_output("find . -name daemon", "");
}
