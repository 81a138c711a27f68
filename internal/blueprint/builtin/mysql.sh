choose_login "$OPT_USER" "${OPT_PASSWORD:-${MYSQL_PWD:-}}" \
	"${MARIADB_ROOT_USER:-${MYSQL_ROOT_USER:-root}}" "${MARIADB_ROOT_PASSWORD:-${MYSQL_ROOT_PASSWORD:-}}" \
	"${MARIADB_USER:-${MYSQL_USER:-root}}" "${MARIADB_PASSWORD:-${MYSQL_PASSWORD:-}}"
user=${user:-root}
choose_port 3306 "${MYSQL_TCP_PORT:-}" "${MARIADB_PORT_NUMBER:-}" "${MYSQL_PORT_NUMBER:-}"
export MYSQL_PWD="$password"

flavor_of() { case $1 in *MariaDB*) echo MariaDB ;; *) echo MySQL ;; esac; }

# The options are a file, which also keeps the clients from reading the server's own my.cnf.
options=--defaults-file=$work/client.cnf
write_options() {
	way="protocol=tcp
host=$host
port=$port"
	[ "$action" != verify ] || way="protocol=socket
socket=$work/my.sock"
	printf '%s\n' '[client]' "$way" "user=\"$user\"" \
		default-character-set=utf8mb4 max-allowed-packet=1G ${OPT_CA_FILE:+"ssl-ca=\"$OPT_CA_FILE\""}
	case $(flavor_of "$("$client" --version)"):$OPT_TLS in
	MariaDB:disable) echo skip-ssl ;;
	MariaDB:verify) printf '%s\n' ssl ssl-verify-server-cert ;;
	MariaDB:*) printf '%s\n' ssl skip-ssl-verify-server-cert ;;
	MySQL:disable) printf '%s\n' ssl-mode=DISABLED loose-get-server-public-key ;;
	MySQL:require) echo ssl-mode=REQUIRED ;;
	MySQL:verify) echo ssl-mode=VERIFY_IDENTITY ;;
	MySQL:) echo loose-get-server-public-key ;;
	esac
	printf '%s\n' '[mysql]' connect-timeout=10 batch raw skip-column-names binary-mode
} >"$work/client.cnf"

sql() { "$client" "$options" "$@"; }
ask() { printf '%s;\n' "$@" | sql; }
# literal and identifier quote the database at hand.
literal() { printf "'%s'" "$(printf '%s\n' "$database" | sed "s/[\\\\']/&&/g")"; }
identifier() { printf '`%s`' "$(printf '%s\n' "$database" | sed 's/`/``/g')"; }
ask_about() { ask "SET sql_mode = ''" "SET @db = $(literal)" "$1"; }
# A client's other lines quote the statement that failed, which may hold rows or a password hash.
errors() { grep -a '^ERROR' "$work/error" >&2 || cat "$work/error" >&2; }

probe() {
	write_options
	role=$(ask "SELECT IF(@@read_only IN ('0', 'OFF'), 'primary', 'replica')") || return
	# Replicas are often writable. Servers know one spelling or both, and not every user may ask.
	[ -z "$(ask 'SHOW REPLICA STATUS' 2>/dev/null || ask 'SHOW SLAVE STATUS' 2>/dev/null)" ] || role=replica
}

# One flavor's tools get the other's generated columns, collations and accounts wrong.
choose_tools() {
	version=$(ask 'SELECT VERSION()')
	flavor=$(flavor_of "$version")
	for pair in mariadb:mariadb-dump mysql:mysqldump; do
		client=${pair%:*} dumper=${pair#*:}
		if built=$("$dumper" --version 2>/dev/null) && [ "$(flavor_of "$built")" = "$flavor" ]; then
			write_options
			return
		fi
	done
	fail "the server is $flavor $version, and $flavor's own client and dump program are not on PATH; install them, or in a cluster use --option image=IMAGE"
}

# list_accounts prints them as SQL names them, roles first.
list_accounts() {
	if [ "$flavor" = MariaDB ]; then
		ask "SELECT IF(is_role = 'Y', QUOTE(user), CONCAT(QUOTE(user), '@', QUOTE(host))) FROM mysql.user
			WHERE NOT (is_role = 'Y' AND user = 'PUBLIC') ORDER BY is_role = 'Y' DESC, 1"
	else
		ask "SELECT CONCAT(QUOTE(user), '@', QUOTE(host)) FROM mysql.user ORDER BY account_locked = 'Y' DESC, 1"
	fi
}

dump_accounts() {
	echo '/*!80017 SET print_identified_with_as_hex = ON */;' >"$work/show"
	while IFS= read -r account; do
		quoted=$(printf '%s\n' "$account" | sed "s/[\\\\']/&&/g")
		printf "SELECT '-- account %s';\n" "$quoted"
		case $account in
		*"'@'"*) printf 'SHOW CREATE USER %s;\n' "$account" ;;
		*) printf "SELECT 'CREATE ROLE %s';\n" "$quoted" ;;
		esac
		printf 'SHOW GRANTS FOR %s;\n' "$account"
	done <"$work/present" >>"$work/show"
	sql --force <"$work/show" >"$work/shown" 2>"$work/error" || [ -s "$work/error" ]
	# The server denies an account that was just dropped, or whose host it does not resolve.
	if grep -a '^ERROR' "$work/error" | grep -avE '^ERROR (1133|1141|1396) ' >&2; then
		fail "cannot read the accounts; back up as root"
	fi
	sed '/^-- /!s/$/;/' "$work/shown"
}

dump_database() {
	set -- --routines --events --triggers --hex-blob --no-tablespaces --add-drop-database
	unsafe=$(ask_about "SELECT COUNT(*) FROM information_schema.tables JOIN information_schema.engines USING (engine)
		WHERE table_schema = @db AND transactions <> 'YES'")
	if [ "$unsafe" = 0 ]; then
		say "Dumping \"$database\"."
		set -- "$@" --single-transaction
	else
		say "Dumping \"$database\". Writers wait meanwhile, since $unsafe of its tables have no transactions."
		set -- "$@" --lock-tables
	fi
	if [ "$flavor" = MySQL ]; then
		# Else the dump loads only into a server with no history, and bypasses its replicas.
		set -- "$@" --set-gtid-purged=OFF
	elif [ "$(ask_about "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = @db AND table_type = 'SYSTEM VERSIONED'")" != 0 ]; then
		by_transaction=$(ask_about "SELECT COUNT(*) FROM information_schema.columns
			WHERE table_schema = @db AND generation_expression = 'ROW START' AND data_type = 'bigint'")
		if [ "$by_transaction" = 0 ] && "$dumper" --help | grep -q -e --dump-history; then
			set -- "$@" --dump-history
		else
			say "Warning: $dumper cannot store the history of these system-versioned tables, so only their current rows are stored."
		fi
	fi
	kando backup-stream "databases/$(escape "$database").sql" -- "$dumper" "$options" "$@" --databases -- "$database" ||
		fail "cannot dump \"$database\"; use a user who may read all of it, or choose one database with --option database=NAME"
}

backup() {
	if [ -n "$OPT_DATABASE" ]; then
		printf '%s\n' "$OPT_DATABASE"
	else
		ask "SELECT REPLACE(schema_name, '\\n', '\\\\n') FROM information_schema.schemata WHERE schema_name NOT IN
			('mysql', 'sys', 'information_schema', 'performance_schema', 'lost+found', '#mysql50#lost+found') AND schema_name NOT LIKE '#mysql50#.%' ORDER BY 1"
	fi >"$work/databases"
	echo '-- Accounts and their grants.' >"$work/accounts"
	if list_accounts >"$work/present" 2>"$work/error"; then
		dump_accounts >>"$work/accounts"
		[ -s "$work/databases" ] || say "Warning: the server has no database, so the backup holds only accounts."
	else
		grep -qE '^ERROR (1044|1142|1143) ' "$work/error" || fail "cannot list the accounts ($(cat "$work/error")); try again"
		[ -s "$work/databases" ] || fail "$user sees no database; use a user who does, with --option user=NAME"
		say "Warning: $user may not read the accounts, so the backup has none, and only the databases that $user sees."
	fi
	each "$work/databases" dump_database
	kando backup-stream accounts.sql -- cat "$work/accounts"
}

# A database that cannot be read may hold data.
print_if_occupied() {
	[ "$(ask_about "SELECT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = @db)
		OR EXISTS (SELECT 1 FROM information_schema.routines WHERE routine_schema = @db)
		OR EXISTS (SELECT 1 FROM information_schema.events WHERE event_schema = @db)")" = 0 ] ||
		printf 'the database "%s"\n' "$database"
}

# A load begins by dropping the database, so what would stop it later has to be found now.
check_rights() {
	unchanged="so nothing was changed; restore as root"
	if [ "$privileged" = 0 ]; then
		me=$(ask "SELECT CONCAT('DEFINER=\`', REPLACE(CURRENT_USER(), '@', '\`@\`'), '\`')")
		kando restore-stream "databases/$(escape "$database").sql" -- sed -n '/^INSERT /d; /^(/d; /DEFINER=`/p' >"$work/definers"
		! grep -qvF -e "$me" "$work/definers" ||
			fail "\"$database\" has views, routines, triggers or events of another account, which $user may not create, $unchanged"
		if grep -qE ' (TRIGGER|FUNCTION) ' "$work/definers" && [ "$(ask 'SELECT @@log_bin AND NOT @@log_bin_trust_function_creators')" = 1 ]; then
			fail "\"$database\" has triggers or functions, which $user may not create while the binary log is on, $unchanged"
		fi
	fi
	ask "CREATE DATABASE IF NOT EXISTS $(identifier)" || fail "$user may not create \"$database\", $unchanged"
}

create_accounts() {
	: >"$work/grants"
	if ! list_accounts >"$work/present" 2>/dev/null; then
		say "Warning: $user may not read the accounts, so missing ones are not created."
		return
	fi
	missing=false
	while IFS= read -r line; do
		case $line in
		'-- account '*)
			account=${line#-- account } missing=false
			grep -qxF -e "$account" "$work/present" || missing=true
			;;
		CREATE*) if $missing; then say "Creating the account $account." && printf '%s\n' "$line"; fi ;;
		*) if $missing; then printf '%s\n' "$line" >>"$work/grants"; fi ;;
		esac
	done <"$work/accounts" >"$work/create"
	sql <"$work/create" 2>"$work/error" || { errors; fail "cannot create the missing accounts, so no data was changed; create them, or restore as root"; }
	# Grants on tables fail until those are loaded, so all are given again at the end.
	sql --force <"$work/grants" 2>/dev/null || :
}

load_database() {
	say "Loading \"$database\"."
	# A client may have written to it while the others were loaded.
	[ "$pass" = last ] || check_consent print_if_occupied
	kando overwriting
	# An open transaction would hold up the DROP. A session may have ended by itself meanwhile.
	ask_about "SELECT CONCAT('KILL ', id, ';') FROM information_schema.processlist WHERE db = CAST(@db AS BINARY) AND id <> CONNECTION_ID()" |
		sql --force 2>/dev/null || :
	rm -f "$work/failed"
	kando restore-stream "databases/$(escape "$database").sql" -- sh -c '"$@" 2>"$0/error" || { : >"$0/failed"; cat >/dev/null; }' \
		"$work" "$client" "$options" --comments --init-command='SET lock_wait_timeout = 120'
	[ -e "$work/failed" ] || return 0
	# A view may read from a database that is not loaded yet.
	if [ "$pass" = first ] && grep -qE '^ERROR (1049|1054|1146|1305|1356) ' "$work/error"; then
		printf '%s\n' "$database" >>"$work/again"
		return
	fi
	errors
	[ "$action" = restore ] || fail "\"$database\" does not load; see the error above"
	fail "\"$database\" may be partly loaded; stop its clients, remove the cause that is named above, and restore again"
}

packet=''
undo() { [ -z "$packet" ] || ask "SET GLOBAL max_allowed_packet = $packet"; }

restore() {
	choose_stored sql
	grep -qx accounts.sql "$work/streams" || fail "the backup is not one of MySQL or MariaDB; restore it with the Blueprint that made it"
	kando restore-stream accounts.sql -- cat >"$work/accounts"
	ask 'SHOW GRANTS' >"$work/mine"
	privileged=$(grep -cE '^GRANT (ALL PRIVILEGES|.*(SUPER|SET USER|SET_USER_ID|SET_ANY_DEFINER).*) ON \*\.\* ' "$work/mine") || :
	check_consent each "$work/databases" print_if_occupied
	each "$work/databases" check_rights
	create_accounts

	# A row that the server once took in pieces, or as bytes, may be too long for it as one statement.
	packet=$(ask 'SELECT @@global.max_allowed_packet')
	ask 'SET GLOBAL max_allowed_packet = 1073741824' 2>/dev/null || packet=''
	: >"$work/again"
	pass=first
	each "$work/databases" load_database
	pass=last
	each "$work/again" load_database

	sql --force <"$work/grants" 2>"$work/error" || :
	if grep -q '^ERROR' "$work/error"; then
		errors
		say "Warning: the new accounts lack the grants that failed above."
	fi
}

verify() {
	PATH=$PATH:/usr/sbin:/usr/libexec
	server=$(tool mariadbd mysqld) user=root host='' OPT_TLS=disable
	unset MYSQL_PWD
	set -- --no-defaults --datadir="$work/data" --tmpdir="$work"
	[ "$(id -u)" != 0 ] || set -- "$@" --user=root
	flavor=$(flavor_of "$("$server" --version)")
	if [ "$flavor" = MariaDB ]; then
		"$(tool mariadb-install-db mysql_install_db)" "$@" --skip-test-db --auth-root-authentication-method=normal
	else
		"$server" "$@" --initialize-insecure && set -- "$@" --skip-log-bin --loose-mysqlx=OFF
	fi >"$work/log" 2>&1 || no_server
	undo() { stop_server KILL; }
	"$server" "$@" --skip-networking --socket="$work/my.sock" --pid-file="$work/my.pid" --event-scheduler=OFF \
		--innodb-flush-log-at-trx-commit=0 $OPT_SERVER_ARGS >"$work/log" 2>&1 &
	pid=$!
	write_options
	await_server ask 'SELECT 1' || no_server
	restore
	choose_queried
	answer=$(ask "${database:+USE $(identifier)}" "${OPT_QUERY:-SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()}" 2>"$work/error") ||
		fail "the backup loads, but the query fails in \"$database\": $(grep -a '^ERROR' "$work/error")"
	judge "$answer"
}

client=$(tool mariadb mysql)
if [ "$action" = verify ]; then
	verify
	exit
fi
choose_host "${MYSQL_HOST:-}"
write_options
choose_tools
# MariaDB's client goes on without TLS unless it verifies.
if [ "$OPT_TLS" = require ] && ! ask "SHOW STATUS LIKE 'Ssl_cipher'" | grep -q 'Ssl_cipher..*[A-Z]'; then
	fail "the server offers no TLS; turn it on there, or leave out --option tls=require"
fi
"$action"
