/* Makes calls fail, on any thread, with no hook in the product: the linker sends the calls of the
 * product, and of the libraries that it links statically for this, through tests/fault/faults.c. */
#pragma once

#include <stdbool.h>

enum fault_kind {
    FAULT_MEMORY, /* an allocation, from the heap or an arena, a mapping, or a new thread */
    FAULT_DISK,   /* a call that opens, examines, reads, writes, syncs or names a file */
    FAULT_SHORT,  /* a read or write moves only half of its bytes */
};

struct fault_plan {
    enum fault_kind kind;
    unsigned nth; /* from 1 */
    bool lasts;   /* all later calls of the kind fail too */
};

void faults_begin(struct fault_plan fault);
/* The function that failed first, or NULL if there were too few calls. */
const char *faults_end(void);

/* Whether a call has failed since faults_begin(), until faults_end(). */
bool faults_have_struck(void);
/* The calling thread's calls neither fail nor count, for good. */
void faults_spare_thread(void);

/* How many files with no name have been asked for so far, as a spill does. */
unsigned faults_nameless_files(void);

/* Puts this process's calendar a day ahead. */
void faults_pass_midnight(void);
