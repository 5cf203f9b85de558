#!/bin/sh
# Runs cmocka programs side by side, each with a log of its own. Usage: run.sh PROGRAM...
set -eu

# Tests that call make must get a fresh one.
unset MAKEFLAGS MAKELEVEL MFLAGS

# cmocka names a failed test twice.
count() {
    sed -n "s/.*\[ *$1 *\] \([A-Za-z_][^ ]*\)\$/\1/p" "$2" | sort -u | wc -l
}

run_one() {
    start=$(date +%s)
    status=0
    timeout --foreground --kill-after 10 900 "$1" >"$1.log" 2>&1 </dev/null || status=$?
    passed=$(grep -ac '\[       OK \]' "$1.log" || true)
    failed=$(count FAILED "$1.log")
    # A crash, a leak or a time-out fails no single test.
    [ "$status" = 0 ] || [ "$failed" != 0 ] || failed=1
    echo "$passed $failed $(count SKIPPED "$1.log")" >"$1.result"
    verdict=ok
    [ "$failed" = 0 ] || verdict=FAILED
    printf '%-6s %-44s %3d passed %4d s\n' "$verdict" "tests/${1##*/tests/}" "$passed" \
        $(($(date +%s) - start))
}

if [ "${1-}" = --one ]; then
    run_one "$2"
    exit
fi
[ $# -gt 0 ] || { echo "No test program matches." >&2 && exit 2; }

for program; do
    rm -f "$program.result"
done
# Most of them wait for servers much of the time, hence more than one a core.
printf '%s\0' "$@" | xargs -0 -n 1 -P "${JOBS:-$(($(nproc) * 2))}" "$0" --one

all_passed=0 all_failed=0 all_skipped=0
for program; do
    read -r passed failed skipped <"$program.result"
    all_passed=$((all_passed + passed))
    all_failed=$((all_failed + failed))
    all_skipped=$((all_skipped + skipped))
    if [ "$failed" != 0 ]; then
        printf '\n--- %s\n' "$program.log"
        cat "$program.log"
    fi
done
[ "$all_skipped" = 0 ] || echo "$all_skipped skipped"
echo "$all_passed passed, $all_failed failed"
[ "$all_failed" = 0 ]
