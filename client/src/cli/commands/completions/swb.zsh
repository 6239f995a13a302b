#compdef swb
# Completion for swb. zsh quotes each word as it inserts it, and nothing is evaluated.
_swb() {
    local line word
    local -a whole keys
    local typed="${(j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX"
    for line in ${(f)"$(command swb complete -- "$typed" 2>/dev/null)"}; do
        if [[ $line == $'\t' ]]; then
            compset -P 1 '*@' || compset -P 1 '--*='
            _files
            return
        fi
        word=${line%%$'\t'*}
        line=${line#*$'\t'}
        line=${${word//\\/\\\\}//:/\\:}${line:+:$line}
        if [[ $word == *= ]]; then keys+=("$line"); else whole+=("$line"); fi
    done
    _describe swb whole -- keys -S ''
}
if [[ $funcstack[1] == _swb ]]; then _swb "$@"; else compdef _swb swb; fi
