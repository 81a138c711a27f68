-- The source of the dumps here: pg_dump -Fc -Z0 --create, through a pipe and with --file.
CREATE TABLE notes AS VALUES (E'two\nlines'), ('\.'), ('');
CREATE TABLE empty (n int PRIMARY KEY);
CREATE TABLE no_columns ();
INSERT INTO no_columns SELECT FROM generate_series(1, 2);
GRANT SELECT ON notes TO PUBLIC;
SELECT lo_from_bytea(4001, E'a\nb'), lo_create(4002);
