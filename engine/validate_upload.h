/* From what an uploader wrote to what is stored: the checks, and the query between them. */
#pragma once

#include "engine/engine.h"
#include "policy/deposit.h"
#include "policy/permit.h"
#include "query/query.h"

/* Reads the file at `fd`, and fills the deposit, attributes and all. */
int validate_upload(struct engine *engine, struct reader *reader, const struct permit *permit,
                    int fd, struct deposit *deposit, struct job *job, struct error *err);
