# What the dump and the load share. An image may have no shell but sh.
set -eu
umask 077
work=$(mktemp -d)
undo() { :; }
trap 'set +e; undo; cd /; rm -rf "$work"' EXIT
trap 'exit 143' HUP INT TERM
cd "$work"
export LC_ALL=C PGCLIENTENCODING=UTF8 PGCONNECT_TIMEOUT="${PGCONNECT_TIMEOUT:-10}" PGAPPNAME=belay

say() { printf '%s\n' "$*" >&2; }
fail() { say "$@"; kando fail "$@"; exit 1; }

need() {
	for program; do
		command -v "$program" >/dev/null || fail "$program is not on PATH; install it, or in a cluster name an image that has it with the argument image"
	done
}

# step says what comes next, after the share that is done, which is the phase's progress.
steps=0 steps_done=0
step() {
	say "[$((100 * steps_done / steps))%] $*"
	steps_done=$((steps_done + 1))
}

# meter SIZE passes on the step's data, and reports each twentieth of it, or each MiB if that is more.
# sh has no pipefail, so whatever fails early in a pipeline leaves the file broken.
meter() {
	awk -v size="$1" -v before=$((steps_done - 1)) -v steps="$steps" '
		{ print; seen += length($0) + 1 }
		seen >= shown + 1048576 && seen >= shown + size / 20 && seen < size {
			shown = seen
			printf "[%d%%] %d MiB\n", 100 * (before + seen / size) / steps, seen / 1048576 >"/dev/stderr"
		}' || : >broken
}

whole() { tail -n 10 "$1" | grep -aq '^-- PostgreSQL database dump complete'; }

# Names go by PGDATABASE, since -d would read one with = as a connection string.
sql() { PGDATABASE=$entrance psql -XwqAt -v ON_ERROR_STOP=1 -v VERBOSITY=terse -c 'SET client_min_messages = warning; SET statement_timeout = 0' -f - "$@"; }
ask() { printf '%s;\n' "$@" | sql; }

# enter DATABASE... finds one to give commands from. The name of a new instance may take a while to resolve.
enter() {
	for attempt in 1 2 3 4 5 6; do
		for entrance; do
			if version=$(ask 'SHOW server_version_num' 2>refusal); then return; fi
		done
		grep -q 'could not translate host name' refusal || break
		sleep $((attempt * 3))
	done
	fail "cannot log in to $PGHOST:$PGPORT ($(head -n 1 refusal)); check username and password, and that the security groups let the worker in"
}
