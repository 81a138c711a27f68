
# Each database is loaded under another name, and one transaction swaps them all in. So no client
# sees half of one, and a failure at any point leaves the live ones as they were.
need psql tar gzip sed awk
kept='so nothing was changed'
enter template1 postgres

say "Reading $DUMP_PATH."
kando location pull --path "$DUMP_PATH" dump.tar.gz
{ gzip -t dump.tar.gz && tar -xzf dump.tar.gz; } || fail "$DUMP_PATH is damaged or no export, or the worker's disk is full, $kept; try another backupID"
rm dump.tar.gz
# Kanister dumps this one too. It belongs to the server.
if [ -e backup/template1.sql ]; then say "Leaving template1 as it is."; fi
rm -f backup/template1.sql

set --
for file in backup/*.sql backup/.*.sql; do
	[ -f "$file" ] || continue
	whole "$file" || fail "$file in $DUMP_PATH is cut short, $kept; try another backupID"
	set -- "$@" "$file"
done
[ $# -gt 0 ] || fail "$DUMP_PATH holds no database, $kept; check backupID"
steps=$(($# + 1))

# split_dump parts what pg_dump says of the database itself, which names it, from its contents.
# The former comes before all data, but for the grants.
split_dump() {
	: >create
	: >definition
	awk '
		rows { print; rows = ($0 != "\\."); next }
		/^COPY .* FROM stdin;$/ { rows = 1 }
		/^-- Name: / {
			own = /; Type: DATABASE( PROPERTIES)?;/ || /^-- Name: DATABASE /
			if (!own || /; Type: ACL;/) contents = 1
		}
		!contents && /^SET transaction_timeout = / { next } # which older servers do not know
		own && contents && /^(GRANT|REVOKE) .* ON DATABASE / { print >"definition"; next }
		!own || contents || /^SET / { print; next }
		/^-- PostgreSQL database dump complete/ { contents = 1 }
		/^\\(connect|encoding|restrict|unrestrict) / { next }
		/^CREATE DATABASE / && !created++ { print >"create"; next }
		{ print >"definition" }
	' "$1" >contents
}

disconnect() { ask "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datid IN ($1) AND usename IS NOT NULL" "${2:-}" >/dev/null; }
staged='' replaced='' live=''
undo() {
	rm -f swapping
	for new in $staged; do
		disconnect "SELECT oid FROM pg_database WHERE datname = '$new'"
		ask "DROP DATABASE IF EXISTS $new"
	done
}

stage() {
	split_dump "$1"
	rm "$1"
	create=$(cat create)
	[ -n "$create" ] || fail "$1 does not create a database, $kept; restore a dump that ExportRDSSnapshotToLocation has made"
	# As SQL quotes it, and in the dump's encoding.
	name=${create#CREATE DATABASE } options=${create##* WITH TEMPLATE = }
	name=${name% WITH TEMPLATE = *}
	encoding=$(sed -n '/^SET client_encoding = /{p;q;}' contents)
	[ "$version" -ge 150000 ] || options=$(printf '%s\n' "$options" | sed 's/ LOCALE_PROVIDER = libc//')
	[ "$version" -ge 130000 ] || options=$(printf '%s\n' "$options" | sed "s/ LOCALE = \('[^']*'\)/ LC_COLLATE = \1 LC_CTYPE = \1/")

	found=$(printf '%s\n' "$encoding" "SELECT left(encode(sha256(convert_to(name, 'UTF8')), 'hex'), 32), (SELECT oid FROM pg_database WHERE datname = name)
		FROM unnest(parse_ident(:'name')) name;" | sql -v name="$name")
	new=belay_new_${found%|*} old=belay_old_${found%|*} oid=${found#*|}
	ask "DROP DATABASE IF EXISTS $new" "DROP DATABASE IF EXISTS $old" "CREATE DATABASE $new WITH TEMPLATE = $options" ||
		fail "cannot create a database for $name, $kept; use a user with CREATEDB, and give the server the locale or tablespace that is named above"
	staged="$staged $new"
	# The master user is no superuser, and can hand over only what the database's owner may have.
	owner=$(sed -n '/^ALTER DATABASE .* OWNER TO /{s/.* OWNER TO //p;q;}' definition)
	{ [ -z "$owner" ] || ask "$encoding" "ALTER DATABASE $new OWNER TO $owner"; } &&
		meter $(($(wc -c <contents))) <contents | (entrance=$new && sql >/dev/null) && [ ! -e broken ] ||
		fail "cannot load $name, $kept; the server needs the dump's roles and extensions, and room for a second copy"
	# A dump has no statistics, without which the first queries crawl.
	(entrance=$new && ask 'SET client_min_messages = error' ANALYZE)

	{
		printf '%s\n' "$encoding"
		[ -z "$oid" ] || printf '%s;\n' "ALTER DATABASE $name RENAME TO $old" "ALTER DATABASE $old IS_TEMPLATE false"
		printf '%s;\n' "ALTER DATABASE $new RENAME TO $name"
		cat definition
	} >>swap
	[ -z "$oid" ] || replaced="$replaced $old" live="${live:+$live,}$oid"
}

for file; do
	step "Loading $file."
	stage "$file"
done

step "Swapping the databases in."
# RENAME keeps new sessions out and waits five seconds for the others, which are ended meanwhile.
: >swapping
while [ -n "$live" ] && [ -e swapping ]; do disconnect "$live" 'SELECT pg_sleep(0.1)' || break; done &
sql --single-transaction <swap >/dev/null || fail "cannot swap the databases in, $kept; stop their clients, and restore as their owner"
staged=''
rm swapping
wait
for old in $replaced; do
	ask "DROP DATABASE IF EXISTS $old" || fail "all is restored, but former data is still there; drop the database $old"
done
