package cridfs.spark;

import java.time.YearMonth;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * Finds a column's type from every visible cell. Whatever is not plainly something else is text.
 */
final class Inference {
    private enum Shape { NUMBER, SCIENTIFIC, BOOLEAN, DATE, LOCAL_TIME, ZONED_TIME, TEXT }

    private static final Set<String> MISSING = Set.of("na", "n/a", "nan", "null", "none", "-");
    private static final Pattern SCIENTIFIC =
        Pattern.compile("-?\\d(\\.\\d+[eE][-+]?|[eE][-+])\\d{1,3}");
    private static final Pattern TIME =
        Pattern.compile("(\\d{4})-(0[1-9]|1[0-2])-(\\d\\d)([T ](?:[01]\\d|2[0-3]):[0-5]\\d"
                        + "(?::[0-5]\\d(?:\\.\\d{1,6})?)?(Z|[-+](?:0\\d|1[0-4]):[0-5]\\d)?)?");

    private final Set<Shape> seen = EnumSet.noneOf(Shape.class);
    private int wholeDigits, places;
    private boolean hasMissingWords;

    static StructType schemaOf(Source source) {
        StructType texts = new StructType(), schema = new StructType();
        for (String heading : source.headings)
            texts = texts.add(heading, DataTypes.StringType);
        if (!source.takesLets)
            return texts;
        Inference[] columns = new Inference[texts.size()];
        Arrays.setAll(columns, i -> new Inference());
        try (Rows rows =
                 new Rows(Reading.ofColumns(source, source.pinned, source.columns(texts)))) {
            while (rows.next())
                for (int i = 0; i < columns.length; i++)
                    if (!rows.get().isNullAt(i))
                        columns[i].see(rows.get().getUTF8String(i));
        }
        for (int i = 0; i < columns.length; i++)
            schema = schema.add(source.headings.get(i), columns[i].type());
        return schema;
    }

    private void see(UTF8String cell) {
        if (seen.contains(Shape.TEXT))
            return;
        if (measureNumber(cell)) {
            seen.add(Shape.NUMBER);
            return;
        }
        String text = cell.toString();
        // cridfs takes NA for a missing number or time, but not for a missing truth.
        if (MISSING.contains(text.toLowerCase(Locale.ROOT)))
            hasMissingWords = true;
        else
            seen.add(shapeOf(text));
    }

    /** False for a code such as 007. */
    private boolean measureNumber(UTF8String cell) {
        int length = cell.numBytes(), first = cell.getByte(0) == '-' ? 1 : 0, point = length;
        for (int i = first; i < length; i++) {
            if (cell.getByte(i) == '.' && point == length && i < length - 1)
                point = i;
            else if (!Cells.isDigit(cell.getByte(i)))
                return false;
        }
        if (point == first || (point - first > 1 && cell.getByte(first) == '0'))
            return false;
        wholeDigits = Math.max(wholeDigits, point - first);
        places = Math.max(places, length - 1 - point);
        return true;
    }

    private static Shape shapeOf(String text) {
        if (text.equalsIgnoreCase("true") || text.equalsIgnoreCase("false"))
            return Shape.BOOLEAN;
        Matcher time = TIME.matcher(text);
        if (!time.matches())
            return SCIENTIFIC.matcher(text).matches() ? Shape.SCIENTIFIC : Shape.TEXT;
        int year = Integer.parseInt(time.group(1)), month = Integer.parseInt(time.group(2));
        if (year == 0 || !YearMonth.of(year, month).isValidDay(Integer.parseInt(time.group(3))))
            return Shape.TEXT;
        return time.group(4) == null ? Shape.DATE
        : time.group(5) == null      ? Shape.LOCAL_TIME
                                     : Shape.ZONED_TIME;
    }

    private DataType type() {
        int digits = wholeDigits + places;
        if (only(Shape.NUMBER) && digits <= 18 && places == 0)
            return DataTypes.LongType;
        if (only(Shape.NUMBER))
            return digits > 38 ? DataTypes.StringType
                               : DataTypes.createDecimalType(digits <= 18 ? 18 : 38, places);
        if (only(Shape.NUMBER, Shape.SCIENTIFIC))
            return DataTypes.DoubleType;
        if (only(Shape.BOOLEAN) && !hasMissingWords)
            return DataTypes.BooleanType;
        if (only(Shape.DATE))
            return DataTypes.DateType;
        if (only(Shape.DATE, Shape.LOCAL_TIME))
            return DataTypes.TimestampNTZType;
        return only(Shape.ZONED_TIME) ? DataTypes.TimestampType : DataTypes.StringType;
    }

    private boolean only(Shape... shapes) {
        return !seen.isEmpty() && Set.of(shapes).containsAll(seen);
    }
}
