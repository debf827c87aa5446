package cridfs.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.UserDefinedFileAttributeView;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/** A name in a mount: a table and its keys, which are held as they read, with no escapes. */
record View(String folder, String table, List<String> keys) implements Serializable {
    static final int LONGEST_NAME = 1024;

    View with(List<String> more) {
        List<String> all = new ArrayList<>(keys);
        all.addAll(more);
        return new View(folder, table, all);
    }

    View with(String... more) {
        return with(List.of(more));
    }

    String name() {
        List<String> escaped = keys.stream().map(key -> escape(key, " !()*+,-.<=>_")).toList();
        return keys.isEmpty() ? table : table + "?" + String.join("&", escaped);
    }

    boolean fits() {
        return name().getBytes(UTF_8).length <= LONGEST_NAME;
    }

    Path path() {
        return pathOf(folder + "/" + name());
    }

    /** By way of a URI, which gives the same bytes in every locale. */
    static Path pathOf(String absolute) {
        return Path.of(URI.create("file://" + escape(absolute, "/")));
    }

    private static String escape(String text, String kept) {
        StringBuilder out = new StringBuilder();
        for (byte b : text.getBytes(UTF_8)) {
            if (b > 0 && (Character.isLetterOrDigit(b) || kept.indexOf(b) >= 0))
                out.append((char)b);
            else
                out.append('%').append(HexFormat.of().withUpperCase().toHexDigits(b));
        }
        return out.toString();
    }

    String version() {
        try {
            ByteBuffer token = ByteBuffer.allocate(256);
            Files.getFileAttributeView(path(), UserDefinedFileAttributeView.class)
                .read("cridfs.version", token);
            return UTF_8.decode(token.flip()).toString();
        } catch (IOException e) {
            throw failure(e);
        }
    }

    /** An errno says little, so this adds the reason that the mount has recorded. */
    UncheckedIOException failure(IOException cause) {
        String reason;
        try {
            reason = recordedReason();
        } catch (IOException e) {
            cause.addSuppressed(e);
            reason = null;
        }
        return new UncheckedIOException("cridfs: cannot read " + folder + "/" + name() + ": " +
                                            (reason != null ? reason : cause),
                                        cause);
    }

    private String recordedReason() throws IOException {
        Path mount = path().getParent();
        while (mount != null && !Files.exists(mount.resolve(".cridfs/errors")))
            mount = mount.getParent();
        if (mount == null)
            return "it is not in a cridfs mount on this machine";
        String errors = new String(Files.readAllBytes(mount.resolve(".cridfs/errors")), UTF_8);
        String mark = name() + ": ", reason = null;
        for (String line : errors.split("\n"))
            if (line.contains(mark))
                reason = line.substring(line.indexOf(mark) + mark.length());
        return reason;
    }
}
