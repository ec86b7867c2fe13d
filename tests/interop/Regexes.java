import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.regex.*;

/** Prints Java's answers for random patterns and texts, one a line. Needs Java 21: `java Regexes.java SEED COUNT`. */
public class Regexes {
    static final String[] CHARACTERS = {
        "a", "a", "a", "b", "b", "A", "é", "É", "1", " ", "_", ",", "\n", "\n", "\r", "\r\n", "\u0085", "\u2028", "\u0301", "水", "K"
    };
    static final String[] SETS = {
        "a", "a", "b", "b", "A", "é", "1", " ", ",", "\\n", "\\r", ".", ".", ".", "\\w", "\\W", "\\d", "\\s", "\\S", "\\h", "\\v", "[ab]",
        "[^a]", "[^\\n,]", "[a-z&&[^b]]", "[\\w\\x{e0}-\\x{ff}]", "\\p{L}", "\\p{Lu}", "\\P{Lower}", "\\p{IsHan}", "\\Qa,\\E", "k"
    };
    static final String[] LOOKS = {"^", "^", "$", "$", "\\b", "\\b", "\\B", "\\A", "\\z", "\\Z", "\\G"};
    static final String[] TIMES = {"*", "*", "+", "+", "?", "{2}", "{0,2}", "{1,3}", "{2,}"};
    static final String[] FLAGS = {"", "", "", "(?m)", "(?m)", "(?s)", "(?i)", "(?iu)", "(?U)", "(?d)", "(?md)", "(?ims)"};

    static Random random;
    static int groups;

    static String one(String... options) {
        return options[random.nextInt(options.length)];
    }

    /** Where `captures` is false, Java would keep a group's text from a way that it has given up. */
    static String alternatives(int depth, boolean captures) {
        StringBuilder pattern = new StringBuilder();
        for (int parts = random.nextInt(4) + (depth == 0 ? 1 : 0); parts > 0; parts--) {
            pattern.append(part(depth, captures));
        }
        return random.nextInt(3) == 0 ? pattern + "|" + alternatives(depth + 1, captures) : pattern.toString();
    }

    static String part(int depth, boolean captures) {
        String times = random.nextBoolean() ? "" : one(TIMES) + one("", "", "", "?", "?", "+");
        int kind = random.nextInt(depth < 3 ? 20 : 13);
        if (kind < 9) return one(SETS) + times;
        if (kind < 12) return one(LOOKS);
        if (kind < 13) return groups > 0 && random.nextBoolean() ? "\\" + (1 + random.nextInt(Math.min(groups, 9))) + "(?:)" : "\\R" + times;
        if (kind < 14) return one("(?=", "(?!", "(?>") + alternatives(depth + 1, false) + ")";
        if (kind < 15) return one("(?<=", "(?<!") + one(SETS) + one("", "?", "{1,2}", "|^", "\\b") + ")";
        captures &= !(times.length() > 1 && times.endsWith("+"));
        if (kind < 17 || !captures) return "(?:" + alternatives(depth + 1, captures) + ")" + times;
        groups++;
        return "(" + alternatives(depth + 1, true) + ")" + times;
    }

    static String json(String text) {
        StringBuilder json = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            if (c == '"' || c == '\\') json.append('\\').append(c);
            else if (c == '\n') json.append("\\n");
            else if (c == '\r') json.append("\\r");
            else if (Character.isLetter(c) || c >= ' ' && c <= '~') json.append(c);
            else json.append(String.format("\\u%04x", (int) c));
        }
        return json + "\"";
    }

    public static void main(String[] arguments) {
        random = new Random(Long.parseLong(arguments[0]));
        PrintStream out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
        for (int left = Integer.parseInt(arguments[1]); left > 0; ) {
            groups = 0;
            String pattern = one(FLAGS) + alternatives(0, true), text = "";
            for (int length = random.nextInt(random.nextInt(8) == 0 ? 30 : 9); length > 0; length--) {
                text += CHARACTERS[random.nextInt(random.nextBoolean() ? 5 : CHARACTERS.length)];
            }
            if (pattern.length() > 60) continue;
            Matcher matcher = Pattern.compile(pattern).matcher(text);
            List<String> matches = new ArrayList<>();
            while (matcher.find()) {
                List<String> texts = new ArrayList<>();
                for (int group = 0; group <= matcher.groupCount(); group++) {
                    texts.add(json(Objects.toString(matcher.group(group), "")));
                }
                int start = text.substring(0, matcher.start()).getBytes(StandardCharsets.UTF_8).length;
                matches.add("[" + start + ",[" + String.join(",", texts) + "]]");
            }
            if (matches.isEmpty() && random.nextInt(4) > 0) continue;
            boolean whole = Pattern.matches(pattern, text);
            out.println("[" + json(pattern) + "," + json(text) + ",[" + whole + ",[" + String.join(",", matches) + "]]]");
            left--;
        }
        out.flush();
    }
}
