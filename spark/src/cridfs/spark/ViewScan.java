package cridfs.spark;

import java.util.Arrays;
import java.util.stream.Collectors;
import org.apache.spark.sql.connector.read.Batch;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.connector.read.Scan;
import org.apache.spark.sql.types.StructType;

/** A finished plan, cut into parts. */
record ViewScan(Source source, StructType readSchema, Reading whole) implements Scan, Batch {
    @Override
    public String description() {
        return whole.views()
            .stream()
            .map(view -> String.join(" & ", view.keys()).replaceAll("\\p{Cntrl}", "?"))
            .collect(Collectors.joining("; ", "cridfs ", ""));
    }

    @Override
    public Batch toBatch() {
        return this;
    }

    @Override
    public InputPartition[] planInputPartitions() {
        int count = source.partitions;
        InputPartition[] parts = new InputPartition[count];
        Arrays.setAll(parts,
                      i -> count == 1 ? whole : whole.with("part=" + (i + 1) + "of" + count));
        return parts;
    }

    @Override
    public PartitionReaderFactory createReaderFactory() {
        return part -> new Rows((Reading)part);
    }
}
