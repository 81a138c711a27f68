cli=$(tool redis-cli valkey-cli)
[ -z "$OPT_DATABASE" ] || is_number "$OPT_DATABASE" || fail "the option database is \"$OPT_DATABASE\"; Redis numbers its databases, so give one such as 0"

choose_login "$OPT_USER" "${OPT_PASSWORD:-${REDISCLI_AUTH:-${VALKEYCLI_AUTH:-}}}" default "${REDIS_PASSWORD:-${VALKEY_PASSWORD:-}}"
[ "$user" != default ] || user=''
unset REDISCLI_AUTH VALKEYCLI_AUTH
case $OPT_TLS in
require | verify) choose_port 6379 "${REDIS_TLS_PORT_NUMBER:-}" "${REDIS_TLS_PORT:-}" "${VALKEY_TLS_PORT_NUMBER:-}" "${VALKEY_TLS_PORT:-}" ;;
*) choose_port 6379 "${REDIS_PORT_NUMBER:-}" "${REDIS_PORT:-}" "${VALKEY_PORT_NUMBER:-}" "${VALKEY_PORT:-}" ;;
esac

# The client exits with 0 after most errors, so callers look at the reply.
limit=''
live() (
	[ -z "$password" ] || export REDISCLI_AUTH="$password"
	case $OPT_TLS in
	require) set -- --tls --insecure "$@" ;;
	verify) set -- --tls ${OPT_CA_FILE:+--cacert "$OPT_CA_FILE"} "$@" ;;
	esac
	exec $limit "$cli" -h "$host" -p "$port" ${user:+--user "$user"} "$@"
)
# By a relative name, since a socket's path has to be short.
copy() (cd "$work" && exec "$cli" -s copy.sock "$@")
field() { sed -n "s/^$1:\([a-z0-9]*\).*/\1/p"; }
keyspace() { "$1" INFO keyspace | sed -n 's/^db\([0-9]*\):.*/\1/p'; }

probe() {
	# Only newer clients have a connect timeout of their own.
	if command -v timeout >/dev/null; then limit='timeout 15'; fi
	reply=$(live INFO replication) || :
	limit=''
	case $reply in
	*role:master*) role=primary ;;
	*role:slave* | *role:replica*) role=replica ;;
	*) say "${reply:-no answer}"; return 1 ;;
	esac
}

backup() {
	check=$(tool redis-check-rdb valkey-check-rdb)
	live --rdb "$work/dump.rdb" || fail "the server gave no snapshot; allow the user the commands SYNC and REPLCONF"
	"$check" "$work/dump.rdb" >"$work/check" 2>&1 ||
		fail "$(cat "$work/check")
the snapshot is damaged or newer than $check, so it was not stored; use the server's own version of the tools"
	kando backup-stream dump.rdb -- cat "$work/dump.rdb"
}

undo() { stop_server KILL; }
answers() { [ "$(copy PING)" = PONG ]; }

# open_copy loads the snapshot into a server that nobody else can reach.
open_copy() {
	(cd "$work" && exec "$server" --port 0 --unixsocket copy.sock --dir . --dbfilename dump.rdb --save '' --appendonly no --databases 4096 $OPT_SERVER_ARGS "$@") >"$work/log" 2>&1 &
	pid=$!
	await_server answers
}

# This takes keys out of the copy and gives them as RESTORE commands, so no key or value passes
# through the shell. Unlike MIGRATE, it needs no TLS keys or password in the copy.
take='
redis.replicate_commands()
local out, size = {}, 0
while #out < 5000 and size < 8e6 do
	local key = redis.call("RANDOMKEY")
	if not key then break end
	local expiry = redis.call("PTTL", key)
	if expiry < 0 then
		expiry = 0
	else
		local exact, now = redis.pcall("PEXPIRETIME", key), redis.call("TIME")
		expiry = type(exact) == "number" and exact or now[1] * 1000 + math.floor(now[2] / 1000) + expiry
	end
	local command = "*6\r\n"
	for _, word in ipairs({"RESTORE", key, string.format("%.0f", expiry), redis.call("DUMP", key), "REPLACE", "ABSTTL"}) do
		command = command .. "$" .. #word .. "\r\n" .. word .. "\r\n"
	end
	redis.call("DEL", key)
	out[#out + 1], size = command, size + #command
end
return table.concat(out)'

drain() {
	before=''
	while left=$(copy -n "$database" DBSIZE) && [ "$left" != 0 ] && [ "$left" != "$before" ]; do
		before=$left
		copy -n "$database" --raw EVAL "$take" 0
	done
}

sweep='
redis.replicate_commands()
local found = redis.call("SCAN", ARGV[1], "COUNT", 5000)
for _, key in ipairs(found[2]) do redis.call("UNLINK", key) end
return found[1]'

empty_database() {
	[ "$(live -n "$database" FLUSHDB)" != OK ] || return 0
	# Bitnami's chart disables FLUSHDB.
	cursor=0
	while cursor=$(live -n "$database" EVAL "$sweep" 0 "$cursor") && is_number "$cursor"; do
		[ "$cursor" != 0 ] || return 0
	done
	fail "cannot empty the database $database ($cursor); allow the user FLUSHDB, or EVAL, SCAN and UNLINK"
}

load_database() {
	counts=$(copy INFO keyspace | sed -n "s/^db$database:keys=\([0-9]*\),expires=\([0-9]*\).*/\1 - \2/p")
	lasting=$((${counts:-0}))
	partly="the database $database is partly loaded"
	drain | live -n "$database" --pipe --pipe-timeout 600 >"$work/piped" 2>&1 ||
		fail "$(sed 3q "$work/piped")
$partly; remove the cause that is named above, and restore again"
	[ "$(copy -n "$database" DBSIZE)" = 0 ] || fail "$partly, since the temporary server failed; give it more memory, and restore again"
	held=$(live -n "$database" DBSIZE)
	[ "$held" -ge "$lasting" ] && [ "$(live INFO stats | field evicted_keys)" = "$evicted" ] ||
		fail "$partly: it has $held keys, and lost others to eviction or a client; raise maxmemory or stop the clients, and restore again"
	say "The database $database has $held keys."
}

check_database() {
	# The client would go on in database 0.
	[ "$database" = 0 ] || [ "$(live SELECT "$database")" = OK ] || fail "the server has no database $database, $unchanged; raise its setting \"databases\""
	[ "$clustered" = 1 ] || return 0
	if copy --no-raw -r 200 RANDOMKEY | sed 's/^/EXISTS /' | live 2>&1 | grep -qE 'MOVED|CLUSTERDOWN'; then
		fail "the backup has keys of slots that this node does not serve, $unchanged; name their node with --option pod=NAME"
	fi
}

# Whatever would stop the load has to be found before the old keys go.
check_server() {
	unchanged="so nothing was changed"
	each "$work/databases" check_database
	copy -n 4095 SET trial value >/dev/null
	# The key has long expired, so the server checks the command and the format, and stores nothing.
	reply=$(printf 'RESTORE belay-trial-%s 1 %s ABSTTL\n' "${work##*.}" "$(copy -n 4095 --no-raw DUMP trial)" | live)
	case $reply in
	OK | MOVED*) ;;
	*) fail "the server refuses a trial key ($reply), $unchanged; it needs free memory, the command RESTORE, and a version no older than $server" ;;
	esac
	most=$(live INFO memory | field maxmemory) needed=$(copy INFO memory | field used_memory_dataset)
	[ -n "$OPT_DATABASE" ] || [ "${most:-0}" = 0 ] || [ "$needed" -le "$most" ] ||
		fail "the backup needs $needed bytes and maxmemory is $most, $unchanged; raise it"
}

load_functions() {
	libraries=$(copy --no-raw FUNCTION DUMP)
	case $libraries in '"'*) ;; *) return 0 ;; esac # before Redis 7
	reply=$(printf 'FUNCTION RESTORE %s FLUSH\n' "$libraries" | live)
	[ "$reply" = OK ] || [ -z "$(copy FUNCTION LIST)" ] || fail "the server refuses the backup's functions ($reply), $unchanged; allow the user FUNCTION RESTORE"
}

# A whole restore empties every database and replaces the functions, also those that the backup lacks.
print_occupied() {
	live INFO keyspace >"$work/keyspace"
	grep -q '^# Keyspace' "$work/keyspace" || fail "the server does not say which keys it has, $unchanged; allow the user INFO"
	sed -n "s/^db\(${OPT_DATABASE:-[0-9]*}\):.*/the keys of the database \1/p" "$work/keyspace"
	[ -n "$OPT_DATABASE" ] || ! live FUNCTION LIST | grep -q '^library_name' || echo 'the functions'
}

load_copy() {
	server=$(tool redis-server valkey-server)
	kando restore-stream dump.rdb -- cat >"$work/dump.rdb"
	if ! open_copy; then
		# The official image keeps the modules for JSON and the like here.
		set --
		for module in /usr/local/lib/redis/modules/*.so; do [ ! -e "$module" ] || set -- "$@" --loadmodule "$module"; done
		[ $# -gt 0 ] && open_copy "$@" || fail "$(cat "$work/log")
$server cannot load the snapshot, so nothing was changed; it needs the memory, version and modules of the server that made it"
	fi
	keyspace copy >"$work/databases"
}

verify() {
	load_copy
	database=${OPT_QUERY_DATABASE:-${OPT_DATABASE:-$(sed 1q "$work/databases")}}
	case $(printf '%s\n' "${OPT_QUERY:-DBSIZE}" | copy -n "${database:-0}" --no-raw | tee "$work/answer") in
	'(error)'*) fail "the backup loads, but the query fails: $(cat "$work/answer")" ;;
	esac
	judge "$(sed 's/^(integer) //; s/^(nil)$//; s/^(empty .*//; s/^"\(.*\)"$/\1/' "$work/answer")"
}

restore() {
	load_copy
	if [ -n "$OPT_DATABASE" ]; then
		grep -qx "$OPT_DATABASE" "$work/databases" ||
			fail "the backup has no keys in the database $OPT_DATABASE, so nothing was changed; it has some in:" $(cat "$work/databases")
		echo "$OPT_DATABASE" >"$work/databases"
	fi
	check_server
	check_consent print_occupied
	kando overwriting
	if [ -n "$OPT_DATABASE" ]; then
		echo "$OPT_DATABASE" >"$work/stale"
	else
		load_functions
		keyspace live >"$work/stale"
	fi
	each "$work/stale" empty_database
	evicted=$(live INFO stats | field evicted_keys)
	each "$work/databases" load_database
}

if [ "$action" = verify ]; then
	verify
	exit
fi
choose_host ''
clustered=$(live INFO cluster | field cluster_enabled)
[ "$clustered" != 1 ] || [ -n "$OPT_POD$OPT_HOST" ] ||
	fail "this is one node of a Redis Cluster, which holds only a part of the keys; take each primary by itself with --option pod=NAME or --option host=HOST"
"$action"
