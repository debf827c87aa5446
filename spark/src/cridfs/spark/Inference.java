package cridfs.spark;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import org.apache.parquet.format.FileMetaData;
import org.apache.parquet.format.LogicalType;
import org.apache.parquet.format.RowGroup;
import org.apache.parquet.format.SchemaElement;
import org.apache.parquet.format.Statistics;
import org.apache.parquet.format.TimestampType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** Spark's types for those that cridfs gives a view's columns, which its Parquet footer states. */
final class Inference {
    private static final long LEAST_OF_19_DIGITS = 1_000_000_000_000_000_000L;

    private Inference() {
    }

    static StructType schemaOf(Source source) {
        boolean isTyped = source.takesLets && !source.headings.isEmpty();
        FileMetaData footer = isTyped ? Footer.of(source.chosen) : null;
        StructType schema = new StructType();
        for (int i = 0; i < source.headings.size(); i++)
            schema = schema.add(source.headings.get(i),
                                isTyped ? typeOf(source, footer, i) : DataTypes.StringType);
        return schema;
    }

    private static DataType typeOf(Source source, FileMetaData footer, int column) {
        SchemaElement element = footer.getSchema().get(1 + column); // the first is the root
        if (element.isSetLogicalType())
            return typeOf(element.getLogicalType());
        return switch (element.getType()) {
        case INT64 -> has19Digits(footer, column) ? DataTypes.createDecimalType(38, 0):
            DataTypes.LongType;
        case DOUBLE -> DataTypes.DoubleType;
            case BOOLEAN
            -> hasOnlyTruths(source, source.headings.get(column)) ? DataTypes.BooleanType:
            DataTypes.StringType;
            default -> DataTypes.StringType;
        };
    }

    private static DataType typeOf(LogicalType type) {
        if (type.isSetDECIMAL())
            return DataTypes.createDecimalType(type.getDECIMAL().getPrecision(),
                                               type.getDECIMAL().getScale());
        if (type.isSetTIMESTAMP())
            return typeOf(type.getTIMESTAMP());
        return type.isSetDATE() ? DataTypes.DateType : DataTypes.StringType;
    }

    /** Spark's times would lose the nanoseconds. */
    private static DataType typeOf(TimestampType time) {
        if (time.getUnit().isSetNANOS())
            return DataTypes.StringType;
        return time.isIsAdjustedToUTC() ? DataTypes.TimestampType : DataTypes.TimestampNTZType;
    }

    /** The sum of a few such numbers would overflow a long. */
    private static boolean has19Digits(FileMetaData footer, int column) {
        for (RowGroup group : footer.getRow_groups()) {
            Statistics range = group.getColumns().get(column).getMeta_data().getStatistics();
            if (range != null && range.isSetMin_value() &&
                (longOf(range.getMin_value()) <= -LEAST_OF_19_DIGITS ||
                 longOf(range.getMax_value()) >= LEAST_OF_19_DIGITS))
                return true;
        }
        return false;
    }

    private static long longOf(byte[] bytes) {
        return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).getLong();
    }

    /** An expression takes NA for a missing number or time, but not for a missing truth. */
    private static boolean hasOnlyTruths(Source source, String heading) {
        List<Column> text = source.columns(new StructType().add(heading, DataTypes.StringType));
        View odd = source.pinned;
        if (source.takesWhere)
            odd = odd.with("where=not(lower(" + text.get(0).value() + ") in ('true','false'))");
        try (Rows rows = new Rows(Reading.ofColumns(source, odd, text))) {
            while (rows.next())
                if (!rows.get().isNullAt(0) && !rows.get().getString(0).matches("(?i)true|false"))
                    return false;
        }
        return true;
    }
}
