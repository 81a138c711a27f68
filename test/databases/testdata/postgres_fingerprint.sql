-- Describes a database as its catalog shows it, with a hash of each table's rows. Floats are printed with all of their bits.
SET search_path = pg_catalog; SET extra_float_digits = 3; SET DateStyle = ISO; SET IntervalStyle = postgres; SET TimeZone = UTC;
SET bytea_output = hex; SET standard_conforming_strings = on; SET client_encoding = SQL_ASCII;
SELECT datdba::regrole, encoding, datcollate, datconnlimit, ARRAY(SELECT unnest(coalesce(datacl, acldefault('d', datdba)))::text ORDER BY 1), shobj_description(oid, 'pg_database'),
	ARRAY(SELECT setrole::regrole || ' ' || unnest(setconfig) FROM pg_db_role_setting WHERE setdatabase = d.oid ORDER BY 1)
FROM pg_database d WHERE datname = current_database();
-- Every object, of whatever kind.
SELECT DISTINCT o.type, o.identity FROM pg_depend, pg_identify_object(classid, objid, objsubid) o
WHERE objid >= 16384 AND o.identity !~ 'pg_toast|RI_Constraint' ORDER BY 1, 2;
SELECT (pg_identify_object(classoid, objoid, objsubid)).identity, description FROM pg_description WHERE objoid >= 16384 OR classoid = 'pg_largeobject'::regclass ORDER BY 1, 2;
SELECT nspname, nspowner::regrole, ARRAY(SELECT unnest(coalesce(nspacl, acldefault('n', nspowner)))::text ORDER BY 1) FROM pg_namespace WHERE nspname !~ '^pg_' ORDER BY 1;
SELECT oid::regclass::text, relkind, relowner::regrole, relpersistence, reloptions, relrowsecurity, relreplident, relispopulated,
	ARRAY(SELECT unnest(relacl)::text ORDER BY 1), pg_get_expr(relpartbound, oid), ARRAY(SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = c.oid),
	ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity, attgenerated, attstorage, attstattarget, attacl, pg_get_expr(adbin, adrelid))::text
		FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND relkind <> 'i' ORDER BY attnum)
FROM pg_class c WHERE oid >= 16384 AND relnamespace <> 'pg_toast'::regnamespace ORDER BY 1;
SELECT pg_get_indexdef(indexrelid), indisvalid, indisclustered FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE indrelid >= 16384 AND relkind <> 't' ORDER BY 1;
SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid), conislocal, coninhcount FROM pg_constraint WHERE oid >= 16384 ORDER BY 1, 2, 3;
SELECT pg_get_triggerdef(oid), tgenabled FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1;
SELECT evtname, evtevent, evtenabled FROM pg_event_trigger ORDER BY 1;
SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE oid >= 16384 ORDER BY 1;
SELECT oid::regprocedure::text, proowner::regrole, proacl, proconfig, CASE WHEN prokind <> 'a' THEN md5(pg_get_functiondef(oid)) END FROM pg_proc WHERE oid >= 16384 ORDER BY 1;
SELECT enumtypid::regtype::text, array_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum GROUP BY 1 ORDER BY 1;
SELECT * FROM pg_sequences ORDER BY 1, 2;
SELECT * FROM pg_policies ORDER BY 1, 2, 3;
SELECT * FROM pg_publication_tables ORDER BY 1, 2, 3;
SELECT srvname, usename, umoptions FROM pg_user_mappings ORDER BY 1, 2;
SELECT defaclrole::regrole::text, defaclnamespace::regnamespace::text, defaclacl FROM pg_default_acl ORDER BY 1, 2;
SELECT oid, lomowner::regrole, lomacl, md5(lo_get(oid)) FROM pg_largeobject_metadata ORDER BY 1;
RESET search_path; -- which the function of an index may need
SELECT format('SELECT %L, count(*), md5(string_agg((t.*)::text, '''' ORDER BY (t.*)::text COLLATE "C")) FROM ONLY %s t', oid::regclass, oid::regclass)
FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'm') AND relispopulated ORDER BY 1 \gexec
