package cridfs.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Takes apart the path that was given to {@code load}, as the mount would. */
final class Location {
    private Location() {
    }

    static View parse(String given) {
        if (given == null)
            throw new IllegalArgumentException("cridfs: load() takes one path, in a mount");
        String path = given.replaceFirst("^file:(//)?", "").replaceFirst("/+$", "");
        if (!path.startsWith("/"))
            path = System.getProperty("user.dir") + "/" + path;
        String folder = path.substring(0, path.lastIndexOf('/'));
        String name = path.substring(folder.length() + 1);
        int cut = queryStart(folder, name);
        return new View(folder, name.substring(0, cut), keysOf(name.substring(cut)));
    }

    /** A table's own name may hold ? or @, and only tables are listed. */
    private static int queryStart(String folder, String name) {
        int cut = name.length();
        if (name.indexOf('?') < 0 && name.indexOf('@') < 0)
            return cut;
        try (Stream<Path> listing = Files.list(View.pathOf(folder + "/"))) {
            List<Path> tables = listing.toList();
            for (int at = cut - 1; at > 0; at--) {
                if (name.charAt(at) != '?' && name.charAt(at) != '@')
                    continue;
                if (tables.contains(View.pathOf(folder + "/" + name.substring(0, cut))))
                    break;
                cut = at;
            }
            return cut;
        } catch (IOException e) {
            throw new View(folder, name, List.of()).failure(e);
        }
    }

    private static final String ENDING = "\\.(csv|tsv|jsonl|parquet|xlsx)$";

    private static List<String> keysOf(String query) {
        List<String> keys = new ArrayList<>();
        char separator = query.startsWith("@") ? '@' : '&', quote = 0;
        String text = separator == '@' ? query.replaceFirst(ENDING, "") : query;
        text += separator;
        for (int start = 1, at = 1; at < text.length(); at++) {
            char c = text.charAt(at);
            if (quote != 0) {
                quote = c == quote ? 0 : quote;
            } else if (c == '\'' || c == '"') {
                quote = c;
            } else if (c == separator) {
                if (at > start)
                    keys.add(unescape(text.substring(start, at)));
                start = at + 1;
            }
        }
        if (quote != 0)
            throw new IllegalArgumentException("cridfs: unclosed quote in " + query);
        return keys;
    }

    private static String unescape(String key) {
        String strict = key.replaceAll("%(?!\\p{XDigit}{2})", "%25").replace("+", "%2B");
        return URLDecoder.decode(strict, UTF_8);
    }
}
