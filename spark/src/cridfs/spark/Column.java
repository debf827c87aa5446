package cridfs.spark;

import java.io.Serializable;
import java.math.BigDecimal;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.StringType;

/**
 * A column of Spark's, defined as an expression of cridfs'. Rows, filters and aggregates all come
 * from that definition, so cridfs alone interprets spellings, and pushdown cannot change a value.
 */
record Column(String heading, DataType type, Kind kind, ZoneId zone, boolean badIsNull)
    implements Serializable {
    enum Kind { TEXT, BOOLEAN, BYTE, SHORT, INT, LONG, DECIMAL, FLOAT, DOUBLE, DATE, TIME }

    private static final Map<DataType, Kind> KINDS = Map.of(
        DataTypes.BooleanType, Kind.BOOLEAN, DataTypes.ByteType, Kind.BYTE, DataTypes.ShortType,
        Kind.SHORT, DataTypes.IntegerType, Kind.INT, DataTypes.LongType, Kind.LONG,
        DataTypes.FloatType, Kind.FLOAT, DataTypes.DoubleType, Kind.DOUBLE, DataTypes.DateType,
        Kind.DATE, DataTypes.TimestampType, Kind.TIME, DataTypes.TimestampNTZType, Kind.TIME);
    private static final Set<String> KEYWORDS =
        Set.of("and", "or", "not", "in", "is", "null", "between", "like", "ilike", "true", "false");

    static Column of(String heading, DataType type, ZoneId session, boolean badIsNull) {
        Kind kind = type instanceof StringType    ? Kind.TEXT
                    : type instanceof DecimalType ? Kind.DECIMAL
                                                  : KINDS.get(type);
        if (kind == null)
            throw new IllegalArgumentException("cridfs: column '" + heading +
                                               "' cannot be read as " + type.simpleString());
        ZoneId zone = type.equals(DataTypes.TimestampType) ? session : ZoneOffset.UTC;
        return new Column(heading, type, kind, zone, badIsNull);
    }

    /** The cell, as an expression names it. */
    String cell() {
        boolean bare = heading.matches("[A-Za-z_]\\w*") &&
                       !KEYWORDS.contains(heading.toLowerCase(Locale.ROOT));
        return bare ? heading : '"' + heading.replace("\"", "\"\"") + '"';
    }

    /** The value, in the one spelling that {@link Cells} reads, and empty for a null. */
    String value() {
        return isExact() && badIsNull ? "if(" + fitsType() + "," + unchecked() + ")" : unchecked();
    }

    private String unchecked() {
        return form().replace("#", cell());
    }

    private String form() {
        switch (kind) {
        case TEXT:
            return "text(#)";
        case BOOLEAN:
            return "if(#,1,if(not #,0))";
        case BYTE:
        case SHORT:
        case INT:
        case LONG:
            return "#+0";
        case DECIMAL:
            return "round(#," + scale() + ")";
        // Arithmetic has fewer digits than a double has range.
        case FLOAT:
        case DOUBLE:
            return "if(#>1e30 or #<-1e30 or #!=0 and # between -1e-30 and 1e-30,#,#+0)";
        case DATE:
            return "bucket(#,'1d')";
        // The cell follows, for its fraction of a second and to show whether it has a zone.
        default:
            return "if(year(#)>=0,concat(bucket(#,'1s'),#))";
        }
    }

    /** The value if Spark's type cannot hold it, and otherwise null. */
    String misfit() {
        return "if(not(" + fitsType() + ")," + unchecked() + ")";
    }

    private String fitsType() {
        String range = " between " + least().toPlainString() + " and " + most().toPlainString();
        return kind == Kind.DECIMAL ? unchecked() + range
                                    : cell() + range + " and " + cell() + "=floor(" + cell() + ")";
    }

    boolean isExact() {
        return kind.compareTo(Kind.BYTE) >= 0 && kind.compareTo(Kind.DECIMAL) <= 0;
    }

    int scale() {
        return type instanceof DecimalType decimal ? decimal.scale() : 0;
    }

    BigDecimal most() {
        if (type instanceof DecimalType decimal)
            return new BigDecimal("9".repeat(decimal.precision())).movePointLeft(decimal.scale());
        return BigDecimal.valueOf(Long.MAX_VALUE >> (64 - 8 * type.defaultSize()));
    }

    BigDecimal least() {
        return (kind == Kind.DECIMAL ? most() : most().add(BigDecimal.ONE)).negate();
    }
}
