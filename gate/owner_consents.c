/* For `check`: the faults of the policy's files of consents, each with its line. */
#include <stdlib.h>

#include "gate/owner.h"
#include "policy/consent_file.h"
#include "policy/policy.h"

enum { MOST_LISTED = 20 };

struct survey {
    const struct policy *policy;
    const char *file;
    struct buf *report;
    uint64_t faults, warnings;
};

static bool is_known_purpose(const struct purposes *purposes, struct text name)
{
    for (size_t i = 0; i < purposes->count; i++)
        if (text_same_name(text_of(purposes->items[i].name), name))
            return true;
    return false;
}

static int take_records(void *context, const struct consent_record *records, uint32_t count,
                        struct arena *scratch, struct error *err)
{
    (void)scratch, (void)err;
    struct survey *survey = context;
    for (const struct consent_record *record = records; record < records + count; record++) {
        const char *remark = record->fault;
        if (!remark && record->is_unfinished)
            remark = "warning: the record has no line end";
        else if (!remark && !is_known_purpose(&survey->policy->purposes, record->purpose))
            remark = "warning: the policy has no such purpose";
        if (remark && (record->fault ? survey->faults++ : survey->warnings++) < MOST_LISTED)
            buf_printf(survey->report, "%s:%llu: %s, so it grants nothing\n", survey->file,
                       (unsigned long long)consent_record_line(record), remark);
    }
    return 0;
}

static bool is_first_mention(const struct table_patterns *patterns, size_t number)
{
    const char *file = patterns->items[number].consents;
    for (size_t i = 0; file && i < number; i++)
        if (patterns->items[i].consents && strcmp(patterns->items[i].consents, file) == 0)
            return false;
    return file != NULL;
}

uint64_t inspect_consents(const struct reader *reader, struct job *job, struct buf *report)
{
    const struct table_patterns *patterns = &reader->policy->tables;
    uint64_t faults = 0;
    for (size_t i = 0; i < patterns->count; i++) {
        struct survey survey = {reader->policy, patterns->items[i].consents, report, 0, 0};
        struct stamp stamp;
        struct error err;
        if (is_first_mention(patterns, i) &&
            consent_file_read(survey.file, job, &stamp, take_records, &survey, &err)) {
            bool has_line = strncmp(err.message, "line ", strlen("line ")) == 0;
            buf_printf(report, "%s:%s%s\n", survey.file,
                       has_line ? "" : "1: ", err.message + (has_line ? strlen("line ") : 0));
            faults++;
        }
        faults += survey.faults;
    }
    return faults;
}
