#include "programs/runnable.h"

#include <link.h>
#include <stdio.h>
#include <unistd.h>

#include "programs/command.h"

enum { FIRST_LINE_BYTES = 256 }; /* as the kernel reads */

extern const ElfW(Ehdr) __ehdr_start; // NOLINT(*-reserved-identifier,cert-dcl*): the linker's name

#define fail_to_run(err, format, ...) fail(err, ENOEXEC, "it cannot run: " format, ##__VA_ARGS__)

static int check_binary(const char *start, struct error *err)
{
    ElfW(Ehdr) header;
    memcpy(&header, start, sizeof header);
    if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header.e_machine != __ehdr_start.e_machine)
        return fail_to_run(err, "it was built for another kind of processor");
    return header.e_type == ET_EXEC || header.e_type == ET_DYN
               ? 0
               : fail_to_run(err, "it is an object file, which has yet to be linked");
}

static bool is_in_path(const char *name)
{
    char path[PATH_MAX];
    for (const char *folder = SANDBOX_PATH; *folder; folder += *folder == ':') {
        const size_t len = strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s/%s", (int)len, folder, name);
        if (command_shows_program(path))
            return true;
        folder += len;
    }
    return false;
}

static int check_script(char *line, struct error *err)
{
    line[strcspn(line, "\n")] = '\0';
    if (strchr(line, '\r'))
        return fail_to_run(err, "it has Windows line ends; save it with LF alone");
    char *rest;
    const char *interpreter = strtok_r(line, " \t", &rest);
    if (!interpreter)
        return fail_to_run(err, "its #! line names no interpreter");
    errno = 0;
    const char *missing = command_shows_program(interpreter) ? NULL : interpreter;
    const char *word = strtok_r(NULL, " \t", &rest);
    if (!missing && word && strcmp(basename(interpreter), "env") == 0 && !strpbrk(word, "/=") &&
        *word != '-' && !is_in_path(word))
        missing = word;
    if (missing && (errno == ENOMEM || errno == EIO))
        return fail_system(err, "cannot look for its interpreter");
    return missing ? fail_to_run(err, "a sandbox has no '%s'; its interpreter must be under /usr",
                                 text_shown(text_of(missing)).string)
                   : 0;
}

int runnable_check(int fd, struct error *err)
{
    char start[FIRST_LINE_BYTES + 1] = "";
    const ssize_t len = pread(fd, start, FIRST_LINE_BYTES, 0);
    if (len <= 0)
        return len ? fail_system(err, "cannot read the program") : fail_to_run(err, "it is empty");
    if (memcmp(start, ELFMAG, SELFMAG) == 0)
        return check_binary(start, err);
    if (memcmp(start, "#!", 2) == 0)
        return check_script(start + 2, err);
    if (memcmp(start, "\xEF\xBB\xBF#!", 5) == 0)
        return fail_to_run(err, "a byte order mark stands before its #!; save it without one");
    return fail_to_run(err, "it is no executable, and has no first line such as #!/bin/sh");
}
