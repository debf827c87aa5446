package cridfs.spark;

import java.io.Serializable;

/** Where a field of Spark's row comes from: which of a partition's views, and which cell. */
record Field(Column column, Role role, int view, int cell) implements Serializable {
    enum Role {
        VALUE,
        /** What a group is known by. */
        KEY,
        /** A partial sum, which may be too large for its column's type. */
        SUM,
        /** Spark never sees it: an aggregated cell that does not fit its type, to fail the job. */
        CHECK
    }
}
