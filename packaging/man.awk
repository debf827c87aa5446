# Turns the Markdown of the manual into a man page. Its tables hold prose, which no terminal has the
# width for, so each row becomes a tagged paragraph. The environment gives NAME, SECTION, SUMMARY,
# DATE, VERSION and SEE_ALSO.

function escaped(text,    out, c, i) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (c in ESCAPES ? ESCAPES[c] : c)
    }
    return out
}

function page_of(target) {
    sub(/#.*/, "", target)
    if (target !~ /^[a-z-]+\.md$/)
        return ""
    sub(/\.md$/, "", target)
    return " (see \\%\\fBcridfs\\-" target "\\fR(" (target == "policy" ? 5 : 7) "))"
}

# Code, bold text and links.
function inline(text,    out, span, cut) {
    while (match(text, /`[^`]+`|\*\*[^*]+\*\*|!?\[[^]]+\]\([^)]+\)/)) {
        out = out escaped(substr(text, 1, RSTART - 1))
        span = substr(text, RSTART, RLENGTH)
        text = substr(text, RSTART + RLENGTH)
        if (span ~ /^`/) {
            out = out "\\fB" escaped(substr(span, 2, length(span) - 2)) "\\fR"
        } else if (span ~ /^\*/) {
            out = out "\\fB" inline(substr(span, 3, length(span) - 4)) "\\fR"
        } else {
            sub(/^!?\[/, "", span)
            cut = index(span, "](")
            out = out inline(substr(span, 1, cut - 1))
            out = out page_of(substr(span, cut + 2, length(span) - cut - 2))
        }
    }
    return out escaped(text)
}

# A line that starts with a dot would be a request.
function put(text) {
    print (text ~ /^\./ ? "\\&" : "") text
}

function end_block() {
    if (block == "code")
        print ".EE\n.RE"
    if (paragraph != "")
        put(inline(paragraph))
    block = paragraph = ""
}

function begin_block(kind, request) {
    end_block()
    if (!has_heading++ && kind != "heading")
        print ".SH DESCRIPTION"
    print request
    block = kind
}

function split_row(row, cells,    count, i) {
    gsub(/\\\|/, "\001", row)
    count = split(substr(row, 2), cells, "|") - 1
    for (i = 1; i <= count; i++) {
        gsub(/^ +| +$/, "", cells[i])
        gsub(/\001/, "|", cells[i])
    }
    return count
}

function put_row(row,    cells, count, i) {
    count = split_row(row, cells)
    print ".TP 4"
    put("\\&" inline(cells[1]))
    for (i = 2; i <= count; i++) {
        if (cells[i] == "")
            continue
        if (i > 2)
            print ".br"
        put((count > 2 && headings[i] != "" ? inline(headings[i]) ": " : "") inline(cells[i]))
    }
}

BEGIN {
    ESCAPES["\\"] = "\\e"
    ESCAPES["-"] = "\\-"
    ESCAPES["'"] = "\\(aq"
    ESCAPES["\""] = "\\(dq"
    ESCAPES["`"] = "\\(ga"
    ESCAPES["^"] = "\\(ha"
    ESCAPES["~"] = "\\(ti"
    print ".\\\" -*- coding: UTF-8 -*-"
    printf ".TH %s %s %s \"cridfs %s\"\n", toupper(ENVIRON["NAME"]), ENVIRON["SECTION"],
        ENVIRON["DATE"], ENVIRON["VERSION"]
    print ".nr HY 0\n.nh\n.ad l\n.SH NAME\n" escaped(ENVIRON["NAME"] " - " ENVIRON["SUMMARY"])
}

/^ *```/ {
    if ((is_fenced = !is_fenced))
        begin_block("code", ".PP\n.RS 4\n.EX")
    else
        end_block()
    next
}

is_fenced { put(escaped($0)); next }

/^$/ || /^# / || /^<!--.*-->$/ { end_block(); next }

/^    / && (block == "" || block == "code") {
    if (block == "")
        begin_block("code", ".PP\n.RS 4\n.EX")
    put(escaped(substr($0, 5)))
    next
}

/^##+ / {
    title = substr($0, length($1) + 2)
    if ($1 == "##" && title !~ /`/)
        title = toupper(title)
    gsub(/`/, "", title)
    begin_block("heading", ($1 == "##" ? ".SH " : ".SS ") escaped(title))
    next
}

/^\|/ {
    if (block != "table") {
        # The rows of a wider table name their other columns themselves.
        is_pair = split_row($0, headings) == 2
        caption = inline(headings[1]) (is_pair ? " / " inline(headings[2]) : "")
        begin_block("table", ".PP" (headings[1] == "" ? "" : "\n\\fI" caption "\\fR"))
    } else if ($0 !~ /^[-|: ]+$/) {
        put_row($0)
    }
    next
}

/^(-|[0-9]+\.) / {
    begin_block("text", ".IP " ($1 == "-" ? "\\(bu" : $1) " 4")
    paragraph = substr($0, length($1) + 2)
    next
}

{
    if (block != "text")
        begin_block("text", ".PP")
    sub(/^ +/, "")
    paragraph = paragraph (paragraph == "" ? "" : " ") $0
}

END {
    end_block()
    print ".SH SEE ALSO\n" escaped(ENVIRON["SEE_ALSO"])
}
