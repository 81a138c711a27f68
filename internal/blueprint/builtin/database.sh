# What the database Blueprints share. It has to run in dash, bash and busybox, with few other tools.
set -eu
action=$1
umask 077
work=${BELAY_SCRATCH:-$(mktemp -d)}
undo() { :; }
trap 'set +e; undo; rm -rf "$work"' EXIT
trap 'exit 143' HUP INT TERM

say() { printf '%s\n' "$*" >&2; }
fail() { say "$@"; kando fail "$@"; exit 1; }

# tool NAME... prints the first that is installed.
tool() {
	for name; do
		if command -v "$name" >/dev/null; then echo "$name"; return; fi
	done
	fail "$1 is not on PATH; install it, or in a cluster name an image that has it with --option image=IMAGE"
}

is_number() { case $1 in '' | *[!0-9]*) return 1 ;; esac; }

case $OPT_TLS in
'' | disable | require | verify) ;;
*) fail "the option tls is \"$OPT_TLS\"; use disable, require or verify" ;;
esac
[ -z "$OPT_CA_FILE" ] || [ "$OPT_TLS" = verify ] || fail "the option caFile would have no effect; add --option tls=verify"

# choose_port DEFAULT VALUE... passes over values such as tcp://10.0.0.1:5432, which service links leave.
choose_port() {
	[ -z "$OPT_PORT" ] || is_number "$OPT_PORT" || fail "the option port is \"$OPT_PORT\"; give a number"
	usual=$1
	shift
	case " ${BELAY_PORTS:-} " in *" $usual "*) set -- "$@" "$usual" ;; esac
	for port in "$OPT_PORT" "$@" ${BELAY_PORTS:-} "$usual"; do
		if is_number "$port" && [ "$port" != 0 ]; then return; fi
	done
}

# choose_login USER PASSWORD [USER PASSWORD]... completes the first pair from the others, which are
# the application's, best first. One user's password is never sent for another.
choose_login() {
	user=$1 password=$2
	shift 2
	while [ $# -gt 0 ]; do
		if [ -n "$2" ] && [ "${user:-$1}" = "$1" ]; then
			user=$1 password=${password:-$2}
			break
		fi
		shift 2
	done
	# A Secret that was made with echo ends in a newline, which the images drop too.
	password=$(printf %s "$password")
}

# choose_host HOSTS sets host. It calls probe, which sets role to primary or replica, or fails.
choose_host() {
	primaries='' replicas='' count=0
	for host in ${OPT_HOST:-${BELAY_HOSTS:-${1:-127.0.0.1}}}; do
		count=$((count + 1))
		if ! probe 2>"$work/error"; then
			say "Warning: cannot use $host:$port: $(cat "$work/error")"
		elif [ "$role" = primary ]; then
			primaries="$primaries $host"
		else
			replicas="$replicas $host"
		fi
	done
	set -- $primaries
	[ $# -le 1 ] || fail "there are $# primaries ($*), and each may hold other data; take one at a time with --option pod=NAME or --option host=HOST"
	if [ $# = 1 ]; then
		host=$1
	elif [ -z "$replicas" ]; then
		fail "cannot log in${user:+ as $user}; check that the server runs, and the options host, port, user and secret"
	elif [ "$action" = restore ] || [ $count -gt 1 ]; then
		fail "found only replicas or read-only servers (${replicas# }); name the primary with --option pod=NAME or --option host=HOST"
	else
		say "Warning: $host is a replica, so the backup is only as new as it is."
	fi
	say "Using $host:$port${user:+ as $user}."
}

# A database's name becomes one part of a stream's name.
escape() { printf '%s\n' "$1" | sed 's/%/%25/g; s,/,%2F,g'; }

# choose_stored SUFFIX lists the databases to restore in $work/databases.
choose_stored() {
	kando list-streams >"$work/streams"
	sed -n "s,^databases/\(.*\)\.$1\$,\1,p" "$work/streams" | sed 's,%2F,/,g; s/%25/%/g' >"$work/databases"
	[ -n "$OPT_DATABASE" ] || return 0
	grep -qxF -e "$OPT_DATABASE" "$work/databases" ||
		fail "the backup has no database \"$OPT_DATABASE\", so nothing was changed; it has:$(while IFS= read -r name; do printf ' "%s"' "$name"; done <"$work/databases")"
	printf '%s\n' "$OPT_DATABASE" >"$work/databases"
}

# each FILE FUNCTION calls it with database set to each line.
each() {
	while IFS= read -r database <&3; do "$2" 3<&- </dev/null; done 3<"$1"
}

# check_consent FUNCTION ends a restore that has no consent to replace data. FUNCTION prints
# what holds data now and would be replaced, one item to a line. A drill's server is its own.
check_consent() {
	[ "$action" = restore ] || return 0
	"$@" >"$work/occupied"
	kando replacing <"$work/occupied"
}

# The rest is for drills, which load a backup into a server of their own that has no port.
pid=''
stop_server() { [ -z "$pid" ] || { kill "-$1" "$pid" && wait "$pid"; } 2>/dev/null; }

# await_server COMMAND... waits until that succeeds, and fails if the server ends first.
await_server() {
	until "$@" >/dev/null 2>&1; do
		kill -0 "$pid" 2>/dev/null || { pid='' && return 1; }
		sleep 0.1 2>/dev/null || :
	done
}

no_server() { fail "$(tail -n 5 "$work/log")
the drill's own server did not start; see above, and the option serverArgs"; }

# choose_queried [DATABASE] sets database to the one that the query is for, passing over the server's own.
choose_queried() {
	grep -vxF -e "${1:-}" "$work/databases" >"$work/own" || cat "$work/databases" >"$work/own"
	database=${OPT_QUERY_DATABASE:-$(sed 1q "$work/own")}
	[ -z "$OPT_QUERY" ] || [ -n "$OPT_QUERY_DATABASE" ] || [ "$(grep -c '' "$work/own")" -le 1 ] ||
		fail "the backup has several databases; say which the query is for with --option queryDatabase=NAME"
}

# judge ANSWER takes nothing, zero and false in the first column for a no.
judge() {
	first=$(printf '%s\n' "$1" | sed 1q | cut -c 1-200)
	kando output answer "$first"
	if [ -n "$OPT_QUERY" ] && printf '%s\n' "$first" | tr '\t' '|' | grep -Eiq '^(0*[.]?0+|f|false|null)?([|]|$)'; then
		fail "the backup loads, but the query answers \"$first\"; check the backup's data, or the query"
	fi
	say "The backup loads, and the query answers \"$first\"."
}
