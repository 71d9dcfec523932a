#!/bin/sh
# `make demo-cluster`. Needs `ooo`, `ruff`, `temporal`, `initdb` and `postgres` on PATH. Uses no
# key, listens only on loopback, and touches only a scratch folder.
set -eu

examples=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
started=""
stop() {
    # The last one first, so that each worker can still reach the server.
    for pid in $started; do kill "$pid" 2> /dev/null && wait "$pid" || true; done
    rm -rf "$scratch"
}
trap stop EXIT
trap 'exit 130' INT TERM

heading() { printf '\n== %s\n' "$1"; }
run() { printf '\n$ %s\n' "$*"; "$@"; }
free_port() { python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }

# start LOG WORDS COMMAND...: runs it in the background, and returns once it has printed WORDS.
start() {
    log="$scratch/$1.log" words=$2
    shift 2
    printf '\n$ %s &\n' "$*"
    "$@" > "$log" 2>&1 &
    started="$! $started"
    until grep -s "$words" "$log"; do
        kill -0 $! 2> /dev/null || { cat "$log"; exit 1; }
        sleep 0.2
    done
}

cp -R "$examples/tidy/project" "$scratch/project"
cp "$examples/tidy/seed.yaml" "$examples/tidy/agent.sh" "$scratch/project"
cd "$scratch/project"

heading "Temporal's dev server"
port=$(free_port)
start temporal ":$port" temporal server start-dev --headless --ip 127.0.0.1 --port "$port"
export OUROBOROS_TEMPORAL="127.0.0.1:$port"

heading "Two workers, each with a home and an agent of its own (here it is ruff)"
for name in one two; do
    export OUROBOROS_HOME="$scratch/$name"
    start "$name" "^Worker" env OUROBOROS_AGENT_COMMAND="sh ./agent.sh" \
        ooo worker --slots 1 --name "$name"
done

heading "PostgreSQL, for the history"
# It refuses root, so root only appears to be another user.
not_root=""
[ "$(id -u)" != 0 ] || not_root="unshare --user --map-user=1000 --map-group=1000"
python3 -c 'import secrets; print(secrets.token_hex())' > "$scratch/password"
$not_root initdb --no-sync --no-locale --encoding UTF8 --auth scram-sha-256 --username ooo \
    --pwfile "$scratch/password" "$scratch/history" > /dev/null
port=$(free_port)
start postgres "ready to accept" $not_root postgres -D "$scratch/history" -h 127.0.0.1 -p "$port" -k ""
export OUROBOROS_STORE="postgresql://ooo:$(cat "$scratch/password")@127.0.0.1:$port/postgres"

heading "A run that sends the workers its attempts and checks"
export OUROBOROS_HOME="$scratch/state"
run ooo run seed.yaml --work-remote "$scratch/work.git" --runtime command --no-qa
run cat receipt.py

heading "Another home sees it, in the same store"
run env OUROBOROS_HOME="$scratch/colleague" ooo status --all

heading "What each worker did"
for name in one two; do run cat "$scratch/$name.log"; done
