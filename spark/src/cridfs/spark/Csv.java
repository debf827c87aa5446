package cridfs.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Cuts a view into rows and cells, in place. A row's bytes last until the next is asked for. */
final class Csv implements AutoCloseable {
    byte[] bytes = new byte[1 << 20];
    int[] starts = new int[16], ends = new int[16];
    int count;

    private final View view;
    private final InputStream in;
    private int at, filled;

    Csv(View view) {
        this.view = view;
        try {
            in = Files.newInputStream(view.path());
        } catch (IOException e) {
            throw view.failure(e);
        }
    }

    static List<String> headings(View view) {
        try (Csv csv = new Csv(view)) {
            List<String> headings = new ArrayList<>();
            if (csv.next())
                for (int i = 0; i < csv.count; i++)
                    headings.add(csv.text(i));
            return headings;
        }
    }

    String text(int cell) {
        return new String(bytes, starts[cell], ends[cell] - starts[cell], UTF_8);
    }

    boolean next() {
        while (!cutRow())
            if (!fill())
                return false;
        for (int i = 0; i < count; i++)
            if (bytes[starts[i]] == '"')
                unquote(i);
        return true;
    }

    /** False if the buffer does not hold a whole row. */
    private boolean cutRow() {
        byte[] data = bytes;
        boolean quoted = false;
        count = 0;
        for (int i = at, start = at, end = filled; i < end; i++) {
            byte b = data[i];
            if (b > ',')
                continue;
            if (b == '"') {
                quoted = !quoted;
            } else if (!quoted && (b == ',' || b == '\n')) {
                addCell(start, i);
                start = i + 1;
                if (b == '\n') {
                    at = start;
                    return true;
                }
            }
        }
        return false;
    }

    private void addCell(int start, int end) {
        if (count == starts.length) {
            starts = Arrays.copyOf(starts, 2 * count);
            ends = Arrays.copyOf(ends, 2 * count);
        }
        starts[count] = start;
        ends[count++] = end;
    }

    private void unquote(int cell) {
        int out = ++starts[cell];
        for (int i = out; i < ends[cell] - 1; i += bytes[i] == '"' ? 2 : 1)
            bytes[out++] = bytes[i];
        ends[cell] = out;
    }

    private boolean fill() {
        System.arraycopy(bytes, at, bytes, 0, filled - at);
        filled -= at;
        at = 0;
        if (filled == bytes.length)
            bytes = Arrays.copyOf(bytes, 2 * filled);
        try {
            int got = in.read(bytes, filled, bytes.length - filled);
            if (got < 0 && filled > 0)
                throw new IOException("it ends in the middle of a row");
            filled += Math.max(got, 0);
            return got >= 0;
        } catch (IOException e) {
            throw view.failure(e);
        }
    }

    @Override
    public void close() {
        try {
            in.close();
        } catch (IOException e) {
            throw view.failure(e);
        }
    }
}
