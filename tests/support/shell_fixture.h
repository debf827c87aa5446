/* Runs the program from shell scripts, in a temporary folder. $PROJECT is the project's own. */
#pragma once

#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buf.h"

static char home[] = "/tmp/cridfs-cli-XXXXXX";
static struct buf out, errors;

static inline void read_all(FILE *file, struct buf *text)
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
PRINTF_LIKE(1) static inline int shell(const char *format, ...)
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

static inline void expect_output(const char *script, const char *wanted)
{
    cr_expect_eq(shell("%s", script), 0, "%s: %s", script, errors.data);
    cr_expect_str_eq(out.data, wanted, "%s: %s", script, out.data);
}

static inline void expect_failure(const char *script, int status, const char *cause)
{
    cr_expect_eq(shell("%s", script), status, "%s: %s", script, errors.data);
    cr_expect_str_empty(out.data, "%s: %s", script, out.data);
    cr_expect(strstr(errors.data, cause), "%s: %s", script, errors.data);
}

static inline void shell_set_up(void)
{
    char project[4096];
    cr_assert_not_null(getenv("CRIDFS"), "CRIDFS must name the program; make test sets it");
    cr_assert(getcwd(project, sizeof project) && setenv("PROJECT", project, 1) == 0);
    cr_assert(mkdtemp(home) && chdir(home) == 0 && setenv("XDG_CACHE_HOME", home, 1) == 0);
    umask(077);
}

static inline void shell_tear_down(void)
{
    shell("rm -rf %s", home);
    buf_free(&out);
    buf_free(&errors);
}
