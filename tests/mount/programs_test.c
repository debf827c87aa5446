/* Warm and deployed filters, and the filter on system calls, as users meet them from a shell. */
#include "tests/support/shell_fixture.h"

static const char HELPERS[] =
    "as() { setpriv --reuid $1 --regid $1 --clear-groups \"${@:2}\"; }\n"
    "a() { as 4001 \"$@\"; }; b() { as 4002 \"$@\"; }; F=mnt/.cridfs/filters\n"
    "script() { printf '#!/bin/sh\\n%s\\n' \"$2\" >$1; chmod 755 $1; }\n"
    "run() { as $1 cat \"mnt/t.csv?filter=$2\"; }\n"
    "refused() { ! \"${@:2}\" 2>/dev/null && a tail -1 mnt/.cridfs/errors | grep -qF \"$1\" ||\n"
    "  { echo \"wanted $1\"; a tail -1 mnt/.cridfs/errors; }; }\n"
    "await() { for _ in {1..600}; do \"$@\" && return; sleep .1; done; return 1; }\n"
    "up() { \"$CRIDFS\" mount -f data mnt >>log 2>&1 & echo $! >pid; await mountpoint -q mnt; }\n"
    "gone() { ! grep -qs '^State:.[^Z]' /proc/$1/status; }\n"
    "down() { umount mnt; await gone $(cat pid); }\n"
    "spares() { pgrep -fx \"cat - /dev/null/${PWD##*/}\"; }\n"
    "add() { echo \"$1\" >>data/cridfs.yaml; cridfs reload mnt >/dev/null; }\n"
    "umask 022\n";

static void set_up(void)
{
    shell_set_up();
    FILE *file = fopen("helpers", "w");
    cr_assert(file && fputs(HELPERS, file) >= 0 && fclose(file) == 0);
    cr_assert_eq(
        shell(". ./helpers; chmod 755 .; mkdir -m 700 data; mkdir mnt\n"
              "printf 'x\\n1\\n' >data/t.csv; script one 'echo one'; script two 'echo two'\n"
              "printf '%%s\\n' 'users: {4001: [dev], 4002: [dev], 4003: []}'"
              " 'tables: {t.csv: {}, \"**\": {raw: true}}' \"audit: $PWD/audit\""
              " 'deploy: {allow: dev, folder: kept, max_size: 4KiB, quota: 6KiB}'"
              " >data/cridfs.yaml; cridfs check data; up"),
        0, "%s", errors.data);
}

static void tear_down(void)
{
    shell(". ./helpers; down");
    shell_tear_down();
}

TestSuite(mounted_programs, .init = set_up, .fini = tear_down, .timeout = 120);

#define expect_script(script, wanted) expect_output(". ./helpers\n" script, wanted)

Test(mounted_programs, common_tools_deploy_and_replace)
{
    expect_script("for tool in cp install 'cp -p' 'rsync -I' 'rsync -aI'; do for p in one two; do\n"
                  "  a $tool $p $F/p; [ $(run 4001 p) = $p ] || echo $tool $p; a cmp $p $F/p\n"
                  "done; a rm $F/p; done\n"
                  "a cp one $F/.new; a mv $F/.new $F/q; a chmod +x $F/q; a ls -l $F >/dev/null\n"
                  "a sh -c \"cp two $F/r; rm $F/r\"; a ls $F; down; up; run 4001 q",
                  "q\none\n");
}

Test(mounted_programs, a_program_is_its_owners_alone)
{
    expect_script("a cp one $F/p; run 4001 p; b ls $F; run 4002 p || echo none\n"
                  "b cp two $F/p; run 4002 p; run 4001 p; b rm $F/p; run 4001 p\n"
                  "as 4003 cp one $F/p || echo refused\n"
                  "a cat mnt/kept/.uid-4001/p || echo unserved\n"
                  "sed -i 's/allow: dev/allow: boss/' data/cridfs.yaml; add ''\n"
                  "run 4001 p || echo lost",
                  "one\nnone\ntwo\none\none\nrefused\nunserved\nlost\n");
}

Test(mounted_programs, the_policys_names_win)
{
    expect_script("a cp one $F/p; run 4001 p; add 'filters: {p: {run: [../two], allow: \"\"}}'\n"
                  "run 4001 p; refused 'the policy has' a cp one $F/p; a rm $F/p",
                  "one\ntwo\n");
}

Test(mounted_programs, a_refused_file_leaves_the_old_program)
{
    expect_script(
        "a cp one $F/p\n"
        "try() { printf \"$2\" >bad; refused \"$1\" a cp bad $F/p; a cmp one $F/p; }\n"
        "try 'no first line' 'echo'; try Windows '#!/bin/sh\\r\\n'\n"
        "try 'byte order' '\\xef\\xbb\\xbf#!/bin/sh'; try absent '#!/usr/bin/env absent'\n"
        "try max_size '#!/bin/sh\\n%5000s'\n"
        "printf '#!/bin/sh\\n%4000s' >big; a cp big $F/big; try quota '#!/bin/sh\\n%4000s'\n"
        ": >bad; a cp bad $F/p || :; a cmp one $F/p\n"
        "a grep -c 'it is empty' mnt/.cridfs/errors >/dev/null; run 4001 p",
        "one\n");
}

/* mkdir closes its copy of the descriptor while the file is empty, and fails if that does. */
Test(mounted_programs, a_scripts_output_is_deployed_and_leaves_no_error)
{
    expect_script("for shell in sh bash; do for p in one two; do\n"
                  "  a $shell -ec \"{ mkdir -p .; cat $p; } >$F/p\"; run 4001 p\n"
                  "done; a rm $F/p; done; a grep -c empty mnt/.cridfs/errors || :",
                  "one\ntwo\none\ntwo\n0\n");
}

Test(mounted_programs, deploying_and_deleting_are_audited)
{
    expect_script("a cp one $F/p; a rm $F/p; cridfs audit verify audit >/dev/null\n"
                  "grep '\"event\":\"deploy\"' audit | grep -c $(sha256sum <one | cut -c-64)\n"
                  "grep -c '\"event\":\"delete\"' audit",
                  "1\n1\n");
}

Test(mounted_programs, a_refused_call_is_enosys_and_common_programs_work)
{
    expect_script("script s 'sort | gzip | zcat | awk 1 | perl -pe 1\n"
                  "unshare -U true 2>&1 | grep -o \"not implemented\"\n"
                  "python3 -c \"import threading as t, subprocess as s\n"
                  "t.Thread(target=s.run, args=([\\\"echo\\\", \\\"ok\\\"],)).start()\"'\n"
                  "a cp s $F/s; run 4001 s",
                  "1\nx\nnot implemented\nok\n");
}

Test(mounted_programs, a_warm_sandbox_serves_one_read_and_is_never_stale)
{
    expect_script(
        "body=\"ls /tmp; touch /tmp/seen; cat - /dev/null/${PWD##*/} >/dev/null\"\n"
        "script w \"$body; echo old \\$CRIDFS_ARG_K\"\n"
        "add 'filters: {w: {run: [../w], allow: \"\", warm: 1}}'\n"
        "first=$(await spares); run 4001 w; await gone $first\n"
        "await spares >/dev/null; run 4001 'w(k=1)'\n"
        "await spares >/dev/null; script w2 \"$body; echo new \\$CRIDFS_ARG_K\\$1\"; mv w2 w\n"
        "run 4001 'w(k=1)'; await spares >/dev/null\n"
        "sed -i 's|/w]|/w, x]|' data/cridfs.yaml; add ''; run 4001 'w(k=1)'\n"
        "last=$(await spares); down; await gone $last",
        "old\nold 1\nnew 1\nnew 1x\n");
}

Test(mounted_programs, a_dying_warm_filter_is_given_up)
{
    expect_script("script w 'exit 7'; add 'filters: {w: {run: [../w], allow: \"\", warm: 1}}'\n"
                  "await grep -q 'not kept warm' log; refused 'status 7' run 4001 w",
                  "");
}

Test(mounted_programs, a_replaced_program_gives_its_views_a_new_version)
{
    expect_script("version() { a getfattr --only-values -n user.cridfs.version \\\n"
                  "  \"$F/../../t.csv?filter=p\" 2>/dev/null; }\n"
                  "a cp one $F/p; old=$(version); sleep 0.1; a cp two $F/p; new=$(version)\n"
                  "[ -n \"$old\" ] && [ \"$old\" != \"$new\" ] && echo differs",
                  "differs\n");
}
