
# The dump is Kanister's: a gzipped tar of backup/NAME.sql, each of which creates its database.
need psql pg_dump tar gzip sed awk
if [ -n "$DUMP_DATABASES" ]; then
	printf '%s\n' "$DUMP_DATABASES" >databases
	enter postgres template1 "$(head -n 1 databases)"
else
	enter postgres template1
	# A limit of -2 marks a database that is half dropped.
	ask "SELECT replace(datname, chr(10), '\\n') FROM pg_database WHERE datallowconn AND datconnlimit <> -2
		AND datname !~ '^(template[01]|rdsadmin|belay_(new|old)_[0-9a-f]{32})\$' ORDER BY 1" >databases
fi
[ -s databases ] || fail "the server has no database but its templates, so there is nothing to export"

mkdir backup
steps=$(($(wc -l <databases) + 1))
while IFS= read -r database; do
	[ -n "$database" ] || fail "the argument databases has an empty name; leave that out"
	step "Dumping \"$database\"."
	file=$(printf '%s\n' "$database" | sed 's/%/%25/g; s,/,%2F,g')
	size=$(entrance=$database && ask "SELECT sum(pg_table_size(relid)) FROM pg_stat_user_tables" 2>/dev/null) || size=0
	(unset PGCLIENTENCODING && PGDATABASE=$database pg_dump -w --create </dev/null || : >broken) | meter "${size:-0}" >"backup/$file.sql"
	[ ! -e broken ] && whole "backup/$file.sql" ||
		fail "cannot dump \"$database\"; check the name, that the user may read all of it, that pg_dump is as new as the server, and the worker's disk"
done <databases

step "Storing $DUMP_PATH."
{ tar -czf - backup || fail "cannot pack the dump"; } | kando location push --path "$DUMP_PATH" -
