#!/bin/sh
# Runs npx so that no npm process stays beside the server. Switchboard writes this file.
#
# npx resolves and fetches the package as always, and then asks its script shell to run the
# program. This file is that shell too. It hands the command, the folder and the variables back to
# the process that started npx, which becomes the program once npm has left.

if [ "$1" = -c ]; then
    swb_pipe=$SWB_NPX_PIPE
    unset SWB_NPX_PIPE npm_config_script_shell
    # npm runs a package's install scripts through its script shell as well.
    [ "${npm_lifecycle_event-}" = npx ] || exec /bin/sh "$@"
    {
        export -p
        # shellcheck disable=SC2016
        printf 'cd "$PWD" && exec %s\n' "$2"
    } >"$swb_pipe"
    exit
fi

# A named pipe keeps the variables, which may be secret, off the disk.
swb_pipe=$0.$$
command -p rm -f "$swb_pipe"
command -p mkfifo -m 600 "$swb_pipe" || exec "$@"
trap 'command -p rm -f "$swb_pipe"; exit 1' HUP INT TERM
exec 3<&0 4>&1
swb_plan=$(
    command -p cat "$swb_pipe" &
    SWB_NPX_PIPE=$swb_pipe npm_config_script_shell=$0 "$@" <&3 >&4 3<&- 4>&- 5>"$swb_pipe"
)
swb_status=$?
exec 3<&- 4>&-
command -p rm -f "$swb_pipe"
# With no plan, npx has failed, or has run the program in some way of its own.
[ -n "$swb_plan" ] || exit "$swb_status"
eval "$swb_plan"
