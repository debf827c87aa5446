package cridfs.spark;

import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.connector.catalog.SupportsRead;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCapability;
import org.apache.spark.sql.connector.catalog.TableProvider;
import org.apache.spark.sql.connector.expressions.Transform;
import org.apache.spark.sql.connector.read.ScanBuilder;
import org.apache.spark.sql.sources.DataSourceRegister;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** What {@code spark.read.format("cridfs")} finds. */
public final class Connector implements TableProvider, DataSourceRegister {
    /** Kept so that a table has the version that its schema was inferred from. */
    private Source inferred;

    @Override
    public String shortName() {
        return "cridfs";
    }

    @Override
    public boolean supportsExternalMetadata() {
        return true;
    }

    @Override
    public StructType inferSchema(CaseInsensitiveStringMap options) {
        inferred = new Source(options);
        return Inference.schemaOf(inferred);
    }

    @Override
    public Table getTable(StructType schema, Transform[] partitioning,
                          Map<String, String> options) {
        Source source =
            inferred != null ? inferred : new Source(new CaseInsensitiveStringMap(options));
        inferred = null;
        source.columns(schema); // a schema that does not fit fails here, not in a job
        return new MountedTable(source, schema.asNullable());
    }

    private static final class MountedTable implements SupportsRead {
        private final Source source;
        private final StructType schema;

        MountedTable(Source source, StructType schema) {
            this.source = source;
            this.schema = schema;
        }

        @Override
        public String name() {
            return source.table.name();
        }

        @SuppressWarnings("deprecation")
        @Override
        public StructType schema() {
            return schema;
        }

        @Override
        public Set<TableCapability> capabilities() {
            return Set.of(TableCapability.BATCH_READ);
        }

        @Override
        public ScanBuilder newScanBuilder(CaseInsensitiveStringMap options) {
            return new Pushdown(source, schema);
        }
    }
}
