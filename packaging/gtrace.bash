# shellcheck shell=bash disable=SC2207
# Commands, flags and reports come from gtrace's own messages, so this never lags behind it.
_gtrace() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices='' done=''
    local gtrace=("${COMP_WORDS[0]}" "${COMP_WORDS[1]}")
    if [ "$COMP_CWORD" = 1 ]; then
        choices=$("${gtrace[0]}" --help | sed -n 's/^  \([a-z]*\)  .*/\1/p')
    elif [[ ${gtrace[1]} != record && $previous =~ ^(-r|--report|-f|--format)$ ]]; then
        choices=$("${gtrace[@]}" "$previous" '' 2>&1 | sed -n 's/^Choose from //p' | tr -d ,.)
        [[ $word != *,* ]] || done=${word%,*},
    elif [[ $word == -* ]]; then
        choices=$("${gtrace[@]}" --usage 2>/dev/null | grep -o -- '--[a-z][a-z-]*')
    fi
    COMPREPLY=($(compgen -P "$done" -W "$choices" -- "${word##*,}"))
}
complete -o bashdefault -o default -F _gtrace gtrace
