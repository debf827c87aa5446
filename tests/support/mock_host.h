/* A mount's fixture in which cridfs sees the accounts of tests/support/mock/host.c, and not the
 * machine's.
 */
#pragma once

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/mounted.h"

enum { CAROL = 7001, DAVE, ERIN, NO_ACCOUNT, DOCTORS = 8001, EMPTY, STAFF };

#define MOCK_USERS "root:x:0:0:::\ncarol:x:7001:8003:::\ndave:x:7002:8003:::\nerin:x:7003:8003:::\n"
#define MOCK_GROUPS(doctors)                                                                       \
    "root:x:0:\ndoctors:x:8001:" doctors "\nempty:x:8002:root\nstaff:x:8003:\n"

static inline void mock_put(const char *name, const char *text)
{
    FILE *file = fopen(mounted_path("mock/new"), "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
    cr_assert_eq(rename(mounted_path("mock/new"), mounted_path("mock/%s", name)), 0);
}

static inline void mock_remove(const char *name)
{
    cr_assert_eq(unlink(mounted_path("mock/%s", name)), 0);
}

/* "" if there is no such file. */
static inline const char *mock_get(const char *name)
{
    int fd = open(mounted_path("mock/%s", name), O_RDONLY);
    if (fd < 0)
        return "";
    const char *text = mounted_drain(fd);
    close(fd);
    return text;
}

static inline void mock_prepare(void)
{
    mounted_prepare();
    const char *library = getenv("MOCK_LIBRARY"), *options = getenv("ASAN_OPTIONS");
    cr_assert(library && mkdir(mounted_path("mock"), 0700) == 0);
    mock_put("passwd", MOCK_USERS);
    mock_put("group", MOCK_GROUPS("carol,dave"));
    setenv("MOCK_HOST", mounted_path("mock"), 1);
    setenv("LD_PRELOAD", library ? library : "", 1);
    setenv("ASAN_OPTIONS", mounted_text("%s:verify_asan_link_order=0", options ? options : ""), 1);
}
