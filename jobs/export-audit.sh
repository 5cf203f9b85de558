#!/bin/sh
# Hands a job's audit log to auditors who have no access to its store. Run it from cron:
#
#     export-audit.sh JOB FOLDER [PRIVATE_KEY]
#
# Each call adds a folder named after the time, with the log, its seal and a report. The log is
# checked against the seal of the call before, so a history that was cut or rewritten fails here.
# Prune into FOLDER/pruned: those files are checked with it, and reach the auditors too.
set -eu

job=${1:?usage: export-audit.sh JOB FOLDER [PRIVATE_KEY]}
folder=${2:?usage: export-audit.sh JOB FOLDER [PRIVATE_KEY]}
key=${3:-}
eoio=${EOIO:-eoio}

previous=
for seal in "$folder"/[0-9]*/seal; do
    if [ -f "$seal" ]; then previous=$seal; fi
done

# Under a dot name until it is whole.
name=$(date -u +%Y%m%dT%H%M%S.%NZ)
work=$folder/.$name
mkdir -p "$work"
trap 'rm -rf "$work"' EXIT
"$eoio" audit export "$job" >"$work/audit.jsonl"

set -- --file "$work/audit.jsonl"
for file in "$folder"/pruned/*; do
    if [ -f "$file" ]; then set -- "$@" --file "$file"; fi
done

# A log that fails is handed over too, as evidence, but gets no seal.
# cron mails whatever is printed, so a call that goes well says nothing.
status=0
said=$("$eoio" audit report "$@" ${previous:+--seal "$previous"} \
    2>&1 >"$work/report.html") || status=$?
if [ "$status" -eq 0 ]; then
    "$eoio" audit seal --file "$work/audit.jsonl" ${key:+--key "$key"} >"$work/seal"
else
    echo "$said" >&2
fi
mv "$work" "$folder/$name"
exit "$status"
