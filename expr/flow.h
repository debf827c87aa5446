/* What can flow into one output of a process: the values that its `emit`s name, whatever is ever
 * assigned to those, and the conditions and loops on the way. It holds for any rows at all. */
#pragma once

#include "expr/program.h"

struct input_flow {
    const struct program_block *block; /* NULL if it has no columns */
    bool *slots;                       /* those that flow are set */
    bool has_effect;                   /* that it has a row at all can show */
};

/* `inputs` and `labels` have an item for each of the program's; the labels that flow are set. */
int program_trace(const struct program *program, uint32_t output, struct input_flow *inputs,
                  bool *labels, struct error *err);
