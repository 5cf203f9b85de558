# bash completion for eoio, which lists its own commands and options.

_eoio() {
    local typed=${COMP_WORDS[COMP_CWORD]} word
    COMPREPLY=()
    while IFS= read -r word; do
        if [[ $word == FILE ]]; then
            [[ $typed == -* ]] || compopt -o default 2>/dev/null
        elif [[ $word == "$typed"* && ($word != -* || $typed == -*) ]]; then
            COMPREPLY+=("$word")
        fi
    done < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null | sort -u)
}

complete -F _eoio eoio
