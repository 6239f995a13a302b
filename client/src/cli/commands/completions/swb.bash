# shellcheck shell=bash
# Completion for swb. Each line from `swb complete` is already quoted, and is never evaluated.
_swb() {
    local line
    COMPREPLY=()
    while IFS= read -r line; do
        if [[ $line == $'\t' ]]; then
            _swb_files "$2"
        else
            COMPREPLY+=("$line")
        fi
    done < <(command swb complete -- "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
    if [[ ${COMPREPLY[0]-} == *[=/] ]]; then
        compopt -o nospace 2>/dev/null
    fi
    return 0
}

# Readline keeps the @ of key=@file in the word, and would take it for part of the name.
_swb_files() {
    local path
    if [[ $1 != @* ]]; then
        compopt -o default 2>/dev/null
        return
    fi
    while IFS= read -r path; do
        [[ -d ${path/#\~/$HOME} ]] && path+=/
        printf -v path %q "$path"
        COMPREPLY+=("@${path/#\\\~/\~}")
    done < <(compgen -f -- "${1#@}")
}

complete -F _swb swb
