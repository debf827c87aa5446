/* A row as a run of bytes, for the stages that hold rows back. It keeps each cell's flags, label
 * and fault, and holds no pointer, so it may be spilled. */
#pragma once

#include "filters/pipeline.h"

/* What the records of one stage hold. */
struct record_shape {
    uint32_t count;
    const uint32_t *slots; /* where each cell goes in a batch; NULL for 0, 1, 2… */
    bool has_labels;
};

/* For the slots that are read in a pipeline from pipeline_open_like(), which `input` must then
 * make. */
int record_shape_carry(struct record_shape *shape, struct pipeline *input,
                       const struct pipeline *output, struct error *err);

size_t record_size(const struct record_shape *shape, const struct cell *cells);
/* `labels` has one for each cell; it and `row_label` are read only if the shape has labels. Gives
 * the end. `out` must have PADDING. */
char *record_put(const struct record_shape *shape, const struct cell *cells, const label_id *labels,
                 label_id row_label, char *out);

/* Makes a record of each selected row of a batch, from the slots `from`, in the batch's arena. */
int records_of_batch(const struct record_shape *shape, const uint32_t *from, struct batch *batch,
                     struct text **records, struct error *err);

/* Reads a record, which has PADDING. Gives its end, or NULL if memory for a fault is out. */
const char *record_get(const struct record_shape *shape, const char *record, struct arena *arena,
                       struct cell *cells, label_id *labels, label_id *row_label);
/* For a source's `fill`: begins the batch, with a row for each record. The source's producer is
 * RECORD_PRODUCER, which makes the slots that the shape lacks empty. */
int records_fill(const struct record_shape *shape, const char *const *records, uint32_t count,
                 const struct pipeline *pipeline, struct task *task, struct error *err);
extern const struct producer RECORD_PRODUCER;
