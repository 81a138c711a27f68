if [ "$action" = verify ]; then
	# None of the caller's settings may lead to another server.
	unset PGHOSTADDR PGSERVICE PGOPTIONS PGDATA PGTARGETSESSIONATTRS
	# Distributions keep the server's programs off PATH. The last is the newest.
	command -v initdb >/dev/null || for folder in /usr/pgsql-[1-9][0-9]/bin /usr/lib/postgresql/[1-9][0-9]/bin; do
		[ ! -x "$folder/initdb" ] || PATH=$folder:$PATH
	done
fi
for program in psql pg_dump pg_restore; do tool $program >/dev/null; done

# The official image's POSTGRES_USER is the superuser. Bitnami's and Red Hat's is not.
owner=${POSTGRESQL_USERNAME:-${POSTGRESQL_USER:-${POSTGRES_USERNAME:-${POSTGRES_USER:-postgres}}}}
choose_login "${OPT_USER:-${PGUSER:-}}" "${OPT_PASSWORD:-${PGPASSWORD:-}}" \
	postgres "${POSTGRES_POSTGRES_PASSWORD:-${POSTGRESQL_POSTGRES_PASSWORD:-${POSTGRESQL_ADMIN_PASSWORD:-}}}" \
	"${PGUSER_SUPERUSER:-postgres}" "${PGPASSWORD_SUPERUSER:-}" \
	"$owner" "${POSTGRESQL_PASSWORD:-${POSTGRES_PASSWORD:-}}"
user=${user:-$owner}
choose_port 5432 "${PGPORT:-}" "${POSTGRESQL_PORT_NUMBER:-}" "${POSTGRES_PORT_NUMBER:-}"
export PGUSER="$user" PGPASSWORD="$password" PGPORT="$port" PGCONNECT_TIMEOUT="${PGCONNECT_TIMEOUT:-10}" PGAPPNAME=belay
case $OPT_TLS in
verify) export PGSSLMODE=verify-full ;;
?*) export PGSSLMODE="$OPT_TLS" ;;
esac
[ -z "$OPT_CA_FILE" ] || export PGSSLROOTCERT="$OPT_CA_FILE"

# sql runs its input, in which :'db' is the database at hand. Names go by PGDATABASE, since -d would
# read one with = as a connection string. Terse errors quote no statement, and so no password hash.
database='' entrance='' new='' old=''
sql() {
	PGHOST=$host PGDATABASE=$entrance psql -XwqAt -v ON_ERROR_STOP=1 -v VERBOSITY=terse -v db="$database" \
		-c 'SET client_min_messages = warning; SET search_path = pg_catalog; SET statement_timeout = 0' -f - "$@"
}
ask() { printf '%s;\n' "$@" | sql; }

# enter DATABASE... finds one to give commands from, and reports why the first would not do.
enter() {
	: >"$work/refusal"
	for entrance; do
		[ -n "$entrance" ] && [ "$entrance" != "$database" ] || continue
		if role=$(ask "SELECT CASE WHEN pg_is_in_recovery() THEN 'replica' ELSE 'primary' END" 2>"$work/attempt"); then return; fi
		[ -s "$work/refusal" ] || cat "$work/attempt" >"$work/refusal"
		grep -q FATAL "$work/attempt" || break
	done
	cat "$work/refusal" >&2
	return 1
}
probe() { enter postgres template1 "$OPT_DATABASE"; }

# Unlike pg_dumpall's, this script touches only the roles that are missing where it runs.
dump_roles() {
	catalog=pg_authid hash=rolpassword
	if [ "$(ask "SELECT has_table_privilege('pg_authid', 'SELECT')")" != t ]; then
		say "Warning: $user is no superuser, so roles are stored without their passwords."
		catalog=pg_roles hash=NULL
	fi
	echo 'CREATE TEMPORARY TABLE known AS SELECT rolname FROM pg_catalog.pg_roles;'
	sql <<-END
		WITH roles AS (SELECT * FROM $catalog WHERE rolname !~ '^pg_'), steps (step, needs, statement) AS (
			SELECT 1, ARRAY[rolname], concat_ws(' ', format('CREATE ROLE %I', rolname),
				CASE WHEN rolsuper THEN 'SUPERUSER' END, CASE WHEN NOT rolinherit THEN 'NOINHERIT' END,
				CASE WHEN rolcreaterole THEN 'CREATEROLE' END, CASE WHEN rolcreatedb THEN 'CREATEDB' END,
				CASE WHEN rolcanlogin THEN 'LOGIN' END, CASE WHEN rolreplication THEN 'REPLICATION' END,
				CASE WHEN rolbypassrls THEN 'BYPASSRLS' END, 'CONNECTION LIMIT ' || rolconnlimit,
				'PASSWORD ' || quote_literal($hash::text), 'VALID UNTIL ' || quote_literal(rolvaliduntil))
			FROM roles
			UNION ALL
			SELECT 2, ARRAY[rolname], format('COMMENT ON ROLE %I IS %L', rolname, note)
			FROM roles, shobj_description(oid, 'pg_authid') note WHERE note IS NOT NULL
			UNION ALL
			-- A list would become one item if it were quoted.
			SELECT 3, ARRAY[rolname], format(CASE WHEN key ~ '^(search_path|temp_tablespaces|.*_preload_libraries)\$'
				THEN 'SELECT pg_catalog.set_config(%2\$L, %3\$L, true); ALTER ROLE %1\$I SET %2\$I FROM CURRENT; RESET %2\$I'
				ELSE 'ALTER ROLE %I SET %I TO %L' END, rolname, key, substr(setting, length(key) + 2))
			FROM roles JOIN pg_db_role_setting ON setrole = roles.oid AND setdatabase = 0,
				unnest(setconfig) setting, split_part(setting, '=', 1) key
			UNION ALL
			SELECT 4, ARRAY[rolname, pg_get_userbyid(roleid)], format('GRANT %I TO %I', pg_get_userbyid(roleid), rolname) || CASE
				WHEN to_jsonb(m) ? 'set_option' THEN format(' WITH ADMIN %s, INHERIT %s, SET %s',
					admin_option::text, to_jsonb(m) ->> 'inherit_option', to_jsonb(m) ->> 'set_option')
				WHEN admin_option THEN ' WITH ADMIN OPTION' ELSE '' END
			FROM roles JOIN pg_auth_members m ON member = roles.oid)
		SELECT format('SELECT %L WHERE NOT %L <@ ARRAY(TABLE known) \gexec', statement, needs) FROM steps ORDER BY step, needs;
	END
}

# A restore needs CREATE DATABASE and the database's own settings and grants apart from its contents.
describe_database() {
	PGDATABASE=$database pg_dump -w -Fc --create --schema-only --exclude-schema='*' -f "$work/outline" ||
		fail "cannot dump \"$database\"; use a user who may read it, or choose one database with --option database=NAME"
	pg_restore --create --list "$work/outline" |
		grep -aE '^[0-9]+; [0-9]+ [0-9]+ (DATABASE|(COMMENT|ACL|SECURITY LABEL) - DATABASE) ' >"$work/entries"
	pg_restore --create --use-list "$work/entries" -f "$work/definition" "$work/outline"
	prefix=$(escape "$database")
	while IFS= read -r line; do printf '%s/%s\n' "$prefix" "$line"; done <"$work/definition"
}

dump_database() {
	say "Dumping \"$database\"."
	# Uncompressed, so that restic stores only what has changed.
	PGDATABASE=$database kando backup-stream "databases/$(escape "$database").dump" -- pg_dump -w -Fc -Z0 --create
}

backup() {
	if [ -n "$OPT_DATABASE" ]; then
		printf '%s\n' "$OPT_DATABASE"
	else
		# A limit of -2 marks a database that is half dropped.
		ask "SELECT replace(datname, chr(10), '\\n') FROM pg_database WHERE datconnlimit <> -2 AND datname !~
			'^(template[01]|rdsadmin|cloudsqladmin|azure_maintenance|azure_sys|belay_(new|old)_[0-9a-f]{32})\$' ORDER BY 1"
	fi >"$work/databases"
	[ -s "$work/databases" ] || fail "the server has no database but its templates; check the options host and port"
	each "$work/databases" describe_database >"$work/definitions"
	dump_roles >"$work/roles"
	kando backup-stream roles.sql -- cat "$work/roles"
	kando backup-stream definitions.txt -- cat "$work/definitions"
	each "$work/databases" dump_database
}

check_rights() {
	allowed=$(ask "SELECT rolsuper OR rolcreatedb AND NOT EXISTS (SELECT FROM pg_database WHERE datname = :'db' AND NOT pg_has_role(datdba, 'USAGE'))
		FROM pg_roles WHERE rolname = current_user")
	[ "$allowed" = t ] || fail "$user may not replace \"$database\", so nothing was changed; use a superuser, or its owner with CREATEDB, or choose another with --option database=NAME"
}

# Only what CREATE DATABASE and CREATE EXTENSION have made is no data. A database that cannot be read may hold some.
print_if_occupied() {
	exists=$(ask "SELECT count(*) FROM pg_database WHERE datname = :'db'")
	[ "$exists" = 0 ] || [ "$(entrance=$database && ask "SELECT EXISTS (SELECT FROM pg_largeobject_metadata)
		OR EXISTS (SELECT FROM pg_class WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't')
		OR EXISTS (SELECT FROM pg_depend d JOIN pg_namespace n ON refclassid = n.tableoid AND refobjid = n.oid
			WHERE objid >= 16384 AND nspname !~ '^pg_' AND classid <> 'pg_extension'::regclass
			AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (d.classid, d.objid, 'e')))")" = f ] ||
		printf 'the database "%s"\n' "$database"
}

disconnect() { ask "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datid = $1 AND usename IS NOT NULL" "${2:-}" >/dev/null; }
undo() {
	rm -f "$work/swapping"
	[ -n "$new" ] || return 0
	disconnect "(SELECT oid FROM pg_database WHERE datname = '$new')"
	ask "DROP DATABASE IF EXISTS $new"
}

# The data is loaded under another name and swapped in by one transaction. So no client ever sees
# half of it, and a failure at any point leaves the live database as it was.
load_database() {
	say "Loading \"$database\"."
	enter postgres template1 || fail "cannot replace \"$database\" from inside it; let $user connect to postgres and template1"
	prefix=$(escape "$database")
	while IFS= read -r line; do
		case $line in "$prefix"/*) printf '%s\n' "${line#*/}" ;; esac
	done <"$work/definitions" >"$work/definition"
	create=$(sed -n '/^CREATE DATABASE /{p;q;}' "$work/definition")
	connect=$(sed -n '/^\\connect /{p;q;}' "$work/definition")
	kept="\"$database\" is as it was"
	[ "$action" = restore ] || kept="\"$database\" does not load"

	digest=$(ask "SELECT left(encode(sha256(convert_to(:'db', 'UTF8')), 'hex'), 32)")
	old=belay_old_$digest
	ask "DROP DATABASE IF EXISTS belay_new_$digest" "DROP DATABASE IF EXISTS $old" \
		"CREATE DATABASE belay_new_$digest WITH TEMPLATE = ${create##* WITH TEMPLATE = }" ||
		fail "$kept; give the server the locale or tablespace that is named above, or wait for another restore to end"
	new=belay_new_$digest
	kando restore-stream "databases/$prefix.dump" -- sh -c 'pg_restore -w --exit-on-error -d "$1" && cat >/dev/null' pg_restore "$new" ||
		fail "$kept; the server needs the backup's extensions and tablespaces, and room for a second copy"
	# A dump has no statistics, without which the first queries crawl.
	(entrance=$new && ask 'SET client_min_messages = error' ANALYZE)

	# A client may have written to it during the load.
	check_consent print_if_occupied
	live=$(ask "SELECT oid FROM pg_database WHERE datname = :'db'")
	{
		[ -z "$live" ] || printf '%s;\n' "ALTER DATABASE :\"db\" RENAME TO $old" "ALTER DATABASE $old IS_TEMPLATE false"
		echo "ALTER DATABASE $new RENAME TO :\"db\";"
		grep -avxF -e "$create" -e "$connect" "$work/definition"
	} >"$work/swap"
	# RENAME keeps new sessions out and waits five seconds for the others, which are ended meanwhile.
	kando overwriting
	: >"$work/swapping"
	while [ -n "$live" ] && [ -e "$work/swapping" ]; do disconnect "$live" 'SELECT pg_sleep(0.1)' || break; done &
	sql --single-transaction <"$work/swap" >/dev/null || fail "$kept; stop its clients, or restore as a superuser"
	new=''
	rm "$work/swapping"
	wait $! || : # a drill's server is a child too
	ask "DROP DATABASE IF EXISTS $old" || fail "\"$database\" is restored, but its former data is still there; drop the database $old"
}

restore() {
	choose_stored dump
	[ -s "$work/databases" ] || fail "the backup has no PostgreSQL database; restore it with the Blueprint that made it"
	each "$work/databases" check_rights
	check_consent each "$work/databases" print_if_occupied
	kando restore-stream definitions.txt -- cat >"$work/definitions"
	kando restore-stream roles.sql -- cat >"$work/roles"
	sql --single-transaction <"$work/roles" >/dev/null ||
		fail "cannot create the missing roles, so nothing was changed; create them, or restore as a superuser"
	each "$work/databases" load_database
}

verify() {
	tool initdb >/dev/null
	as=''
	if [ "$(id -u)" = 0 ]; then # which PostgreSQL refuses to run as
		as="$(tool setpriv) --reuid=65534 --regid=65534 --clear-groups"
		chown 65534 "$work"
	fi
	cd "$work"
	user=belay_drill host=$work port=5432
	export PGHOST="$host" PGPORT="$port" PGUSER="$user"
	$as initdb -D data -U "$user" -A trust -E UTF8 --locale=C --no-sync >log 2>&1 || no_server
	undo() { stop_server QUIT; }
	$as postgres -D data -h '' -k "$work" -c fsync=off -c autovacuum=off -c max_logical_replication_workers=0 $OPT_SERVER_ARGS >log 2>&1 &
	pid=$!
	await_server probe || no_server
	restore
	choose_queried postgres
	entrance=$database
	answer=$(ask 'RESET search_path' "${OPT_QUERY:-SELECT count(*) FROM pg_stat_user_tables}" 2>"$work/error") ||
		fail "the backup loads, but the query fails in \"$database\": $(cat "$work/error")"
	judge "$answer"
}

if [ "$action" = verify ]; then
	verify
	exit
fi
choose_host "${PGHOST:-}"
export PGHOST="$host"
probe
"$action"
