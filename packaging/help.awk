# Turns the output of `cridfs --help`, followed by that of each command, into Markdown.

function begin_table() {
    print "\n| | |\n| --- | --- |"
}

/^Usage: cridfs COMMAND/ {
    print "# cridfs\n\n## Synopsis\n\n    " substr($0, 8) "\n\n## Description"
    next
}

/^Usage: / {
    if (!commands++)
        print "\n## Commands"
    print "\n### " substr($0, 8)
    next
}

# Each command has a section of its own further down.
/^Commands:/, /^$/ { next }

/^Options:/ {
    if (!commands)
        print "## Options"
    begin_table()
    next
}

/^ +(-., )?--[a-z]/ {
    sub(/^ +/, "")
    match($0, /  +/)
    print "| `" substr($0, 1, RSTART - 1) "` | " substr($0, RSTART + RLENGTH) " |"
    next
}

/^  / { $0 = "  " $0 }

{
    sub(/ Exit status: /, "\n\n## Exit status\n\n")
    print
}
