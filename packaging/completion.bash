# shellcheck shell=bash
# Completion for cridfs. Commands, options and operands are read from its help.

_cridfs_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

_cridfs_offer_paths() {
    compopt -o filenames 2>/dev/null
    _cridfs_offer "$1"
}

# $1 is what help calls the word, and $2 the data folder, if it has been typed.
_cridfs_offer_value() {
    case $1 in
    DATA | MNT | DIR) _cridfs_offer_paths -d ;;
    FILE | 'DATA|FILE') _cridfs_offer_paths -f ;;
    TABLE) [[ $command == path ]] && _cridfs_offer_paths -f ;;
    USER) _cridfs_offer -u ;;
    *'|'*) _cridfs_offer -W "${1//|/ }" ;;
    NAME)
        [[ $command == query ]] || return
        compopt -o filenames -o nospace 2>/dev/null
        mapfile -t COMPREPLY < <(cd -- "${2/#\~\//$HOME/}" 2>/dev/null &&
            compgen -f -X '*.yaml' -- "$cur" | sed -E 's/\.(gz|zst)$//')
        ;;
    esac
}

# Prints what help calls the value of the option $1, if it takes one.
_cridfs_value_of() {
    [[ $1 == --* && $help =~ \ "$1"\ ([A-Z,]+)\  ]] && echo "${BASH_REMATCH[1]}"
}

_cridfs() {
    local program=${1/#\~\//$HOME/} cur=$2 command='' help word value=''
    local -a operands=() usage
    COMPREPLY=()
    help=$("$program" --help 2>/dev/null)

    # Bash makes three words of --index=DIR.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $value ]]; then
            [[ $word == = ]] || value=
        elif [[ $word == -* ]]; then
            value=$(_cridfs_value_of "$word")
        elif [[ $command ]]; then
            operands+=("$word")
        elif [[ $word != help ]]; then
            command=$word
            help=$("$program" "$command" --help 2>/dev/null)
        fi
    done

    if [[ $value ]]; then
        _cridfs_offer_value "$value"
    elif [[ $cur == -* ]]; then
        _cridfs_offer -W "$(sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p' <<<"$help")"
    elif [[ ! $command ]]; then
        _cridfs_offer -W "$(sed -nE 's/^  ([a-z]+) .*/\1/p' <<<"$help")"
    else
        read -ra usage <<<"${help#*'[OPTION]... '}"
        _cridfs_offer_value "${usage[${#operands[@]}]-}" "${operands[0]-}"
    fi
    return 0
}

complete -F _cridfs cridfs
