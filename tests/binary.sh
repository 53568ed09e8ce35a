#!/usr/bin/env bash
# binary.sh LIBRARY INCLUDE: the shared library exports only its API, needs little and is small.
set -euo pipefail
library=$1 include=$2

fail() {
    echo "$library: $*" >&2
    exit 1
}

for symbol in $(nm -D --defined-only --format=just-symbols "$library"); do
    [[ $symbol == cvp_* ]] || fail "exports $symbol"
    grep -rqw "$symbol" "$include" ||
        fail "exports $symbol, which no public header declares"
done
if nm -D --undefined-only "$library" | grep -wE 'abort|exit|puts|printf|fprintf|__assert_fail'; then
    fail "can print or end the process"
fi
if readelf -d "$library" | grep NEEDED | grep -vE '\[(lib[cm]\.so|ld-linux)'; then
    fail "needs more than libc and libm"
fi

stripped=$(mktemp)
trap 'rm "$stripped"' EXIT
strip -o "$stripped" "$library"
bytes=$(stat -c %s "$stripped")
((bytes < 2 << 20)) || fail "is $bytes bytes when stripped; must be under 2 MiB"
echo "$bytes bytes when stripped"
