# Completion for swb. fish quotes each word as it inserts it, and nothing is evaluated.
function __swb_complete
    set -l current (commandline --current-token --cut-at-cursor)
    set -l before (commandline --current-process --tokenize --cut-at-cursor | string escape)
    set -l lines (command swb complete -- "$before $current" 2>/dev/null)
    if test "$lines" = \t
        set -l lead (string match --regex -- '^[^@]*@|^--[^=]*=|^' "$current")
        set -l path (string sub --start (math 1 + (string length -- "$lead")) -- "$current")
        printf '%s\n' "$lead"(__fish_complete_path "$path")
    else
        string join -- \n $lines
    end
end
complete --command swb --no-files --arguments '(__swb_complete)'
