#!/bin/sh
# Ends a server and its descendants once its own input closes: when the daemon stops the server,
# or when the daemon dies. $1 is the server's mark, and the one line of input is its pid, which
# is also its process group.
trap '' HUP INT TERM
read -r pid && read -r _

# Descendants that left the group still carry the mark. macOS has no /proc, and its ps prints a
# process's variables after its arguments. Our own arguments hold the mark too.
strays() {
    if [ -d /proc/self ]; then
        grep -lsaFxz -e "$mark" /proc/[0-9]*/environ | cut -d/ -f3
    else
        ps -AEww -o pid= -o command= |
            MARK=" $mark" awk 'index($0, ENVIRON["MARK"]) && !/swb-guard/ { print $1 }'
    fi
}

# Succeeds if anything was there to take the signal.
signal() {
    found=1
    for target in ${pid:+"-$pid"} $(strays); do
        kill -s "$1" -- "$target" && found=0
    done
    return "$found"
}

# Waits, for up to $1 ticks, until the command that follows fails.
outlast() {
    ticks=$1
    shift
    while [ "$ticks" -gt 0 ] && "$@"; do
        ticks=$((ticks - 1))
        sleep 0.025
    done
    [ "$ticks" -gt 0 ]
}

mark=$1
outlast 40 kill -s 0 "$pid"
signal TERM || exit 0
outlast 60 signal 0 || signal KILL
