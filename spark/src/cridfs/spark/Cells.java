package cridfs.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.Decimal;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.unsafe.types.UTF8String;

/** Turns the cells of one column, as {@link Column#value} spells them, into Spark's values. */
final class Cells {
    private static final int MOST_DIGITS = 18, SECOND_LENGTH = "2024-01-31T10:15:00".length();
    private static final long[] TENS = Decimal.POW_10();

    private final Column column;
    private byte[] bytes;
    private int start, end;
    /** What {@link #readShort} found. */
    private long units;
    private int places;

    Cells(Column column) {
        this.column = column;
    }

    void read(Csv csv, int cell, InternalRow row, int field) {
        bytes = csv.bytes;
        start = csv.starts[cell];
        end = csv.ends[cell];
        try {
            if (start == end)
                row.setNullAt(field);
            else
                store(row, field);
        } catch (ArithmeticException | IllegalArgumentException | DateTimeException e) {
            if (!column.badIsNull())
                throw new IllegalArgumentException("cridfs: '" + text() + "' in column '" +
                                                   column.heading() + "' does not fit " +
                                                   column.type().simpleString());
            row.setNullAt(field);
        }
    }

    private void store(InternalRow row, int field) {
        switch (column.kind()) {
        case TEXT:
            row.update(field, UTF8String.fromBytes(bytes, start, end - start));
            break;
        case BOOLEAN:
            row.setBoolean(field, bytes[start] == '1');
            break;
        case BYTE:
            row.setByte(field, (byte)whole(Byte.SIZE));
            break;
        case SHORT:
            row.setShort(field, (short)whole(Short.SIZE));
            break;
        case INT:
            row.setInt(field, (int)whole(Integer.SIZE));
            break;
        case LONG:
            row.setLong(field, whole(Long.SIZE));
            break;
        case DECIMAL:
            row.update(field, decimal((DecimalType)column.type()));
            break;
        case FLOAT:
            row.setFloat(field, isInfinite() ? (float)real() : number().floatValue());
            break;
        case DOUBLE:
            row.setDouble(field, real());
            break;
        case DATE:
            row.setInt(field, (int)date().toEpochDay());
            break;
        case TIME:
            row.setLong(field, micros());
            break;
        }
    }

    private String text() {
        return new String(bytes, start, end - start, UTF_8);
    }

    /** False unless the cell is a plain number whose digits fit a long. */
    private boolean readShort() {
        boolean minus = bytes[start] == '-';
        int point = -1;
        long sum = 0;
        for (int i = minus ? start + 1 : start; i < end; i++) {
            if (isDigit(bytes[i]))
                sum = 10 * sum + bytes[i] - '0';
            else if (bytes[i] == '.' && point < 0)
                point = i;
            else
                return false;
        }
        units = minus ? -sum : sum;
        places = point < 0 ? 0 : end - 1 - point;
        return end - start <= MOST_DIGITS && isDigit(bytes[end - 1]);
    }

    static boolean isDigit(byte b) {
        return b >= '0' && b <= '9';
    }

    private BigDecimal number() {
        String text = text().strip();
        // A double that is too large or small for cridfs to respell may have a decimal comma.
        if (text.matches("[-+]?\\d?,\\d+[eE].*"))
            text = text.replace(',', '.');
        return new BigDecimal(text);
    }

    /** cridfs has read the cell as a number, and only an infinite one has no digit. */
    private boolean isInfinite() {
        for (int i = start; i < end; i++)
            if (isDigit(bytes[i]))
                return false;
        return true;
    }

    private long whole(int bits) {
        long value = readShort() && places == 0 ? units : number().longValueExact();
        if (value >> (bits - 1) != value >> (Long.SIZE - 1))
            throw new ArithmeticException();
        return value;
    }

    private Decimal decimal(DecimalType type) {
        int precision = type.precision(), scale = type.scale();
        if (readShort() && places <= scale && scale - places + end - start <= MOST_DIGITS) {
            long scaled = units * TENS[scale - places];
            if (precision > MOST_DIGITS || Math.abs(scaled) < TENS[precision])
                return Decimal.createUnsafe(scaled, precision, scale);
        }
        BigDecimal value = number().setScale(scale, RoundingMode.HALF_UP);
        if (value.precision() > precision)
            throw new ArithmeticException();
        return Decimal.apply(value, precision, scale);
    }

    /** A quotient of two exact doubles is correctly rounded. */
    private double real() {
        if (isInfinite())
            return text().matches("(?s).*[-\u2212].*") ? Double.NEGATIVE_INFINITY
                                                       : Double.POSITIVE_INFINITY;
        return readShort() && Math.abs(units) < 1L << 53 ? (double)units / TENS[places]
                                                         : Double.parseDouble(number().toString());
    }

    private int digits(int offset, int count) {
        int value = 0;
        for (int i = start + offset; i < start + offset + count; i++) {
            if (i >= end || !isDigit(bytes[i]))
                throw new NumberFormatException();
            value = 10 * value + bytes[i] - '0';
        }
        return value;
    }

    private LocalDate date() {
        return LocalDate.of(digits(0, 4), digits(5, 2), digits(8, 2));
    }

    /** The second in UTC is followed by the cell as written. */
    private long micros() {
        LocalDateTime time = date().atTime(digits(11, 2), digits(14, 2), digits(17, 2));
        int at = start + SECOND_LENGTH;
        while (at < end && bytes[at] != ':')
            at++;
        while (at < end && (bytes[at] == ':' || isDigit(bytes[at])))
            at++;
        int fraction = 0;
        if (at < end && (bytes[at] == '.' || bytes[at] == ','))
            for (int unit = 100_000; ++at < end && isDigit(bytes[at]); unit /= 10)
                fraction += unit * (bytes[at] - '0');
        boolean utc = column.zone().equals(ZoneOffset.UTC);
        for (; !utc && at < end; at++)
            utc = "ZzUuGg+-".indexOf(bytes[at]) >= 0;
        long seconds =
            utc ? time.toEpochSecond(ZoneOffset.UTC) : time.atZone(column.zone()).toEpochSecond();
        return seconds * 1_000_000 + fraction;
    }
}
