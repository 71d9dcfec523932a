# Shared by the scripts that stand on PATH before a tool of the same name.

# The tool that this script hides.
real=
rest=":$PATH:"
rest=${rest#*":${0%/*}:"}
while [ -n "$rest" ] && [ -z "$real" ]; do
    candidate=${rest%%:*}/${0##*/}
    rest=${rest#*:}
    if [ -f "$candidate" ] && [ -x "$candidate" ] && ! [ "$candidate" -ef "$0" ]; then
        real=$candidate
    fi
done
if [ -z "$real" ]; then
    echo "${0##*/}: command not found" >&2
    exit 127
fi

# Runs a command, and copies its output to the file $1, whose first line is the current folder.
# If its errors go elsewhere, they are copied to $1.err. Runners that it starts are not recorded.
run_logged() {
    local log=$1 status
    shift
    pwd -P >"$log"
    unset OOO_TEST_RECORDS
    if [ /dev/fd/1 -ef /dev/fd/2 ]; then
        "$@" 2>&1 | tee -a "$log"
        status=${PIPESTATUS[0]}
    else
        { "$@" 2>&1 >&3 3>&- | tee "$log.err" >&2 3>&-; exit "${PIPESTATUS[0]}"; } 3>&1 |
            tee -a "$log"
        status=${PIPESTATUS[0]}
    fi
    [ "$status" -gt 128 ] || : >"$log.end"
    exit "$status"
}
