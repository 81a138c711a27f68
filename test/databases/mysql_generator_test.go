//go:build e2e

package databases_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// mysqlDatabases are those that fill makes. The vendor's program can dump all values of the first, Belay writes
// the rows of the others, and the last has tables without transactions.
var mysqlDatabases = []string{"plain", "shop", oddName}

// mysqlType is a column's type with its edge values.
type mysqlType struct {
	name   string
	values []string
}

type mysqlGenerator struct {
	*rand.Rand
	mysqlServer
	script strings.Builder
}

func (m mysqlServer) fill(seed uint64) {
	g := &mysqlGenerator{Rand: rand.New(rand.NewPCG(seed, 0)), mysqlServer: m}
	g.add("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00'")
	g.add("CREATE ROLE reader; CREATE USER app IDENTIFIED BY 'first' WITH MAX_USER_CONNECTIONS 7; CREATE USER %s@'10.%%' IDENTIFIED BY 'x' REQUIRE SSL ACCOUNT LOCK", mysqlText("o'dd;"))
	g.database("plain", "InnoDB", g.plainTypes())
	g.database("shop", "InnoDB", slices.Concat(g.plainTypes(), g.lossyTypes()))
	g.database(oddName, "MyISAM", g.lossyTypes()[:6])
	g.add(`CREATE TABLE m0 (n INT); INSERT INTO m0 VALUES (1); CREATE TABLE merged (n INT) ENGINE = MERGE UNION = (m0);
		CREATE TABLE heap (n INT) ENGINE = MEMORY; INSERT INTO heap VALUES (1); CREATE TABLE csv (s TEXT NOT NULL) ENGINE = CSV; INSERT INTO csv VALUES ('a,"b')`)
	g.add("CREATE VIEW plain.outward AS SELECT shop.id, shop.answer() a FROM shop.top shop JOIN %s.t0 JOIN plain.t0 near ON near.id = shop.id; CREATE VIEW shop.inward AS SELECT id FROM plain.outward", mysqlName(oddName))
	g.add("USE shop;\nSET default_storage_engine = InnoDB; CREATE TABLE plain.abroad (id INT, CONSTRAINT abroad FOREIGN KEY (id) REFERENCES shop.parent (id))")
	g.add("CREATE TABLE noise (data LONGBLOB); INSERT INTO noise VALUES (%s)", g.bytes(300_000))
	g.add(`CREATE TABLE wide (e ENUM('😀', '?', '😎') DEFAULT '😎', s SET('a', '🧗'), d VARCHAR(9) DEFAULT 'a😀?', n INT) CHARSET utf8mb4;
		INSERT INTO wide (e, s) VALUES (1, 2), (2, 3), (3, 0)`)
	if !g.maria {
		g.documents()
	} else {
		g.add(`CREATE SEQUENCE numbers START WITH 5; CREATE TABLE numbered (id INT DEFAULT NEXTVAL(numbers) PRIMARY KEY, n INT); INSERT INTO numbered (n) VALUES (1);
			CREATE TABLE plain.numbered (id BIGINT DEFAULT (NEXTVAL(shop.numbers) + 1));
			CREATE TABLE prices (price INT) WITH SYSTEM VERSIONING; INSERT INTO prices VALUES (1); UPDATE prices SET price = 2;
			ALTER DATABASE shop COMMENT 'it''s'; SET check_constraint_checks = 0; INSERT INTO child VALUES (-1, NULL)`)
		g.add("SET sql_mode = ORACLE;\nDELIMITER //\nCREATE PACKAGE tools AS FUNCTION one RETURN INT; END//\n" +
			"CREATE PACKAGE BODY tools AS FUNCTION one RETURN INT AS BEGIN RETURN 1; END; END//\nDELIMITER ;\nSET sql_mode = ''")
	}
	g.add(`GRANT SELECT ON plain.* TO reader; GRANT reader TO app; GRANT INSERT, UPDATE (id) ON shop.t0 TO app WITH GRANT OPTION; GRANT PROCESS ON *.* TO app;
		GRANT EXECUTE ON FUNCTION shop.answer TO app; GRANT SELECT ON shop.top TO app; GRANT ALL ON %s.* TO app; SET DEFAULT ROLE reader %s app`, mysqlName(oddName), g.either("FOR", "TO"))
	g.add("GRANT SELECT ON shop.parent TO app; CREATE DEFINER = app VIEW of_app AS SELECT id FROM parent; CREATE VIEW of_root AS SELECT id FROM of_app")
	g.add("CREATE DEFINER = app FUNCTION of_app() RETURNS INT NO SQL RETURN 1; GRANT EXECUTE ON FUNCTION of_app TO app; CREATE VIEW calling AS SELECT of_app() n")
	m.sql(g.script.String())
}

func (g *mysqlGenerator) add(format string, args ...any) {
	fmt.Fprintf(&g.script, format+";\n", args...)
}

func (g *mysqlGenerator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *mysqlGenerator) bytes(count int) string {
	data := make([]byte, count)
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return fmt.Sprintf("x'%x'", data)
}

// database spreads the types over three tables, and adds one object of each kind.
func (g *mysqlGenerator) database(name, engine string, types []mysqlType) {
	g.add("CREATE DATABASE %s CHARSET %s;\nUSE %[1]s;\nSET default_storage_engine = %[3]s", mysqlName(name), g.pick("utf8mb4", "latin1"), engine)
	g.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	for i, table := range []string{"t0", "t1", "odd ;\n`'(\\é"} {
		g.table(mysqlName(table), types[i*len(types)/3:(i+1)*len(types)/3])
	}
	g.add(`CREATE TABLE parent (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id)); INSERT INTO parent VALUES (1, NULL), (2, 1);
		CREATE TABLE child (id INT, parent INT, CONSTRAINT positive CHECK (id > 0), CONSTRAINT mine FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
		INSERT INTO child VALUES (1, 2);
		CREATE TABLE derived (n INT, hidden INT INVISIBLE, v INT AS (n + 1) VIRTUAL, s INT AS (n * 2) STORED, words TEXT, FULLTEXT (words)) COMMENT 'a;\n''b';
		INSERT INTO derived (n, hidden) VALUES (1, 2), (3, NULL);
		CREATE TABLE parted (id INT PRIMARY KEY) ENGINE = InnoDB PARTITION BY HASH (id) PARTITIONS 2; INSERT INTO parted VALUES (1), (2);
		CREATE FUNCTION answer() RETURNS INT DETERMINISTIC RETURN 42;
		CREATE VIEW under AS SELECT id, answer() a, '😀;' s FROM t0; CREATE SQL SECURITY INVOKER VIEW top AS SELECT id FROM under WHERE id < 3 WITH CHECK OPTION;
		CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' %s DO DELETE FROM t0`, g.pick("ENABLE", "DISABLE"))
	g.add("DELIMITER //\nCREATE TRIGGER %s.b BEFORE INSERT ON %[1]s.t0 FOR EACH ROW BEGIN SET @n = 1; /* it's */ SET @n = ';;\n'; END//\n"+
		"CREATE TRIGGER a BEFORE INSERT ON t0 FOR EACH ROW FOLLOWS b SET NEW.id = NEW.id + 100 -- it's the end\n//\n"+
		"SET @mode = @@sql_mode, sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'//\nCREATE PROCEDURE \"quoted\"() COMMENT 'c' SELECT '\\' \"a\\\"//\nSET sql_mode = @mode//\n"+
		"SET NAMES latin1//\nCREATE PROCEDURE western() BEGIN\n# it's ;;\nSELECT '\xe9';\nEND//\nSET NAMES utf8mb4//\nDELIMITER ;\nDO 0", mysqlName(name))
	if g.IntN(2) == 0 {
		g.add("ALTER DATABASE CHARACTER SET latin2")
	}
}

// documents adds JSON that has SQL's own types in it.
func (g *mysqlGenerator) documents() {
	typed := g.typedValues()
	var value func(depth int) string
	value = func(depth int) string {
		var parts []string
		switch kind := g.IntN(4); {
		case (depth == 0 || kind == 0) && g.IntN(2) == 0:
			return g.pick(typed...)
		case depth == 0 || kind == 0:
			return g.pick("NULL", "TRUE", "1.10", "-123456789012345678901234567890.123", "CAST(5 AS DECIMAL)", "12345.67", "7", "CAST(7 AS UNSIGNED)", "5000000000", "-5000000000",
				"18446744073709551615", "-0e0", "1e300", fmt.Sprintf("%.17e", g.NormFloat64()*100), "DATE'2023-02-30'", "DATE'0000-00-00'", "'2020-01-01'", "TIME'-838:00:00.5'",
				"TIMESTAMP'2020-01-01 01:01:01.000001'", "x''", g.bytes(100), `'"}],\\ 😀\n'`)
		case kind == 1:
			for range g.IntN(5) {
				parts = append(parts, value(depth-1))
			}
			return "JSON_ARRAY(" + strings.Join(parts, ", ") + ")"
		}
		for range g.IntN(5) {
			parts = append(parts, g.pick("''", "'a'", "'zz'", `'"\\: é'`, "'b'"), value(depth-1))
		}
		return "JSON_OBJECT(" + strings.Join(parts, ", ") + ")"
	}
	g.add("CREATE TABLE documents (v JSON, n JSON); INSERT INTO documents VALUES (CONCAT(REPEAT('[', 99), '1e300', REPEAT(']', 99)), NULL)")
	const insert = "INSERT INTO documents SELECT JSON_EXTRACT(JSON_ARRAY(%s), '$[0]'), JSON_EXTRACT(JSON_ARRAY(%s), '$[0]') FROM typed WHERE id = %d"
	for range 60 {
		g.add(insert, value(4), value(1), g.IntN(3))
	}
	for id := range 3 {
		g.add(insert, "JSON_ARRAY("+strings.Join(typed, ", ")+")", "at", id)
	}
}

// typedValues makes the table typed, and returns expressions over it. Each gives a document a type that the text of JSON does not have.
func (g *mysqlGenerator) typedValues() []string {
	long := strings.Repeat("m", 200)
	g.add(`CREATE TEMPORARY TABLE typed (id INT, bit3 BIT(3), bit20 BIT(20), bit64 BIT(64), bin0 BINARY(0), bin BINARY(255), tiny TINYBLOB, plain BLOB, medium MEDIUMBLOB,
		large LONGBLOB, at TIMESTAMP(6), e ENUM('', 'a,b ', x'ff') CHARSET binary, s SET('a%s', 'b%[1]s', x'fe') CHARSET binary, wide TEXT CHARSET utf16)`, long)
	g.add(`INSERT INTO typed VALUES (0, 0, 0, 0, '', '', '', '', '', '', 0, 1, 0, ''),
		(1, 7, 1048575, 18446744073709551615, '', ' ', ' ', '5', 'null', '"', '2038-01-19 03:14:07.999999', 2, 7, '"\\é😀
'),
		(2, 5, 77, %d, '', %s, %s, %s, %s, %s, '1970-01-01 00:00:01', 3, 4, '表')`, g.Uint64(), g.bytes(255), g.bytes(255), g.bytes(300), g.bytes(70), g.bytes(g.IntN(99)))
	return []string{
		"bit3", "bit20", "bit64", "COALESCE(bit3)", "COALESCE(bit64)", "bin0", "bin", "tiny", "plain", "medium", "large", "at", "e", "s", "COALESCE(e)", "COALESCE(s)",
		"wide", "CONVERT(wide USING utf32)", "'base64:type16:BQ=='", "0." + strings.Repeat("12", 20), "-" + strings.Repeat("9", 70),
	}
}

func (g *mysqlGenerator) table(name string, types []mysqlType) {
	columns, rows := []string{"id INT AUTO_INCREMENT PRIMARY KEY"}, 0
	for i, t := range types {
		columns, rows = append(columns, mysqlName(fmt.Sprintf("c%d%s", i, g.pick("", "`", " (", "'")))+" "+t.name+" NULL"), max(rows, len(t.values)+1)
	}
	g.add("CREATE TABLE %s (%s) AUTO_INCREMENT = %d", name, strings.Join(columns, ", "), 1000+g.IntN(1000))
	for row := range rows {
		values := []string{fmt.Sprint(row)}
		for _, t := range types {
			values = append(values, append(slices.Clone(t.values), "NULL")[row%(len(t.values)+1)])
		}
		g.add("INSERT INTO %s VALUES (%s)", name, strings.Join(values, ", "))
	}
}

func mysqlTypeOf(name, values string, more ...string) mysqlType {
	return mysqlType{name, append(strings.Split(values, " | "), more...)}
}

func (g *mysqlGenerator) plainTypes() []mysqlType {
	const texts = `'' | ' ' | 'NULL' | 'a''b\\c"d' | '\0\r\n\Z\t' | '),(' | ';\n-- /*' | 'é€😀 '`
	var everyByte strings.Builder
	for b := range 256 {
		fmt.Fprintf(&everyByte, "%02x", b)
	}
	all := "x'" + everyByte.String() + "'"
	types := []mysqlType{
		mysqlTypeOf("TINYINT", "-128 | 127"), mysqlTypeOf("SMALLINT(5) ZEROFILL", "0 | 8 | 65535"), mysqlTypeOf("MEDIUMINT", "-8388608 | 8388607"),
		mysqlTypeOf("INT UNSIGNED", "4294967295"), mysqlTypeOf("BIGINT", "-9223372036854775808 | 9223372036854775807"),
		mysqlTypeOf("BIGINT UNSIGNED", "18446744073709551615 | 0", fmt.Sprint(g.Uint64())),
		mysqlTypeOf("DECIMAL(65, 30)", "-0.000000000000000000000000000001", strings.Repeat("9", 35)+"."+strings.Repeat("9", 30)),
		mysqlTypeOf("BIT(1)", "0 | 1"), mysqlTypeOf("BIT(64)", "0 | 18446744073709551615 | 39", g.bytes(8)),
		mysqlTypeOf("DATE", "'0000-00-00' | '2023-02-30' | '2020-00-00' | '9999-12-31' | '0001-01-01'"),
		mysqlTypeOf("DATETIME(6)", "'0000-00-00' | '9999-12-31 23:59:59.999999' | '2024-03-31 02:30:00.000001'"),
		mysqlTypeOf("TIMESTAMP(3)", "0 | '1970-01-01 00:00:01' | '2038-01-19 03:14:07.999'"),
		mysqlTypeOf("TIME(6)", "'-838:59:59' | '838:59:59' | '-00:00:00.000001' | 0"), mysqlTypeOf("YEAR", "0 | 1901 | 2000 | 2155"),
		mysqlTypeOf("CHAR(12) CHARSET utf8mb4", texts), mysqlTypeOf("VARCHAR(20) CHARSET utf8mb3", texts), mysqlTypeOf("LONGTEXT CHARSET utf8mb4", texts),
		mysqlTypeOf("TEXT CHARSET latin1", texts, all), mysqlTypeOf("BINARY(4)", "'' | x'20' | x'00ff'"), mysqlTypeOf("VARBINARY(300)", texts, all),
		mysqlTypeOf("TINYBLOB", "''", g.bytes(255)), mysqlTypeOf("MEDIUMBLOB", "''", g.bytes(g.IntN(3000))),
		mysqlTypeOf("ENUM('2', '1', 'a,b') CHARSET latin1", "1 | 2 | 3 | 'invalid'"), mysqlTypeOf("SET('2', '1', 'é') CHARSET utf8mb4", "0 | 1 | 2 | 7"),
		mysqlTypeOf("JSON", `'null' | '{"b": [1.0, 1e100, 18446744073709551615], "a": "😀\\"\\\\"}' | '""'`),
		mysqlTypeOf("GEOMETRY", "POINT(0.1, -1e300) | ST_GeomFromText('POLYGON((0 0, 1 1, 0 1, 0 0))', 4326)"), mysqlTypeOf("POINT", "POINT(1, 2)"),
	}
	if g.maria {
		return append(types, mysqlTypeOf("UUID", "'123e4567-e89b-12d3-a456-426655440000' | '00000000-0000-0000-0000-000000000000'"),
			mysqlTypeOf("INET6", "'::' | '::ffff:1.2.3.4'"), mysqlTypeOf("INET4", "'255.0.0.1'"), mysqlTypeOf("TEXT COMPRESSED CHARSET latin1", "REPEAT('a', 999)"))
	}
	return append(types, mysqlTypeOf("VECTOR(2)", "STRING_TO_VECTOR('[1.17549435e-38, 16777215]')"))
}

// lossyTypes have values that the vendors' programs change.
func (g *mysqlGenerator) lossyTypes() []mysqlType {
	var floats, doubles, members []string
	for range 12 {
		floats = append(floats, fmt.Sprintf("%.17e", math.Float32frombits(g.Uint32()&^(1<<23))))
		doubles = append(doubles, fmt.Sprintf("%.17e", math.Float64frombits(g.Uint64()&^(1<<52))))
	}
	for i := range 64 {
		members = append(members, fmt.Sprintf("'m%d'", i))
	}
	types := []mysqlType{
		mysqlTypeOf("FLOAT", "37.774929 | 16777215 | -0e0 | 3.4028234663852886e38 | 1.401298464324817e-45 | 7.038531e-26", floats...),
		mysqlTypeOf("DOUBLE", "-0e0 | 1.7976931348623157e308 | 5e-324 | 0.1", doubles...),
		mysqlTypeOf("FLOAT(12, 4)", "1234567.8912 | -0.0001"), mysqlTypeOf("DOUBLE(30, 10)", "0.1 | 12345678901.23456789"),
		mysqlTypeOf("ENUM('', 'a')", "1 | 2 | 'invalid'"), mysqlTypeOf("SET("+strings.Join(members, ", ")+")", "'m63' | 'm0,m62,m63' | 'm0,m60'"),
		mysqlTypeOf("TEXT CHARSET cp932", "x'ed40' | x'fa5c' | x'8790' | x'81e0'"),
	}
	for _, charset := range g.rows("SELECT character_set_name, maxlen FROM information_schema.character_sets WHERE character_set_name <> 'binary' ORDER BY 1") {
		t := mysqlTypeOf("TEXT CHARSET "+charset[0], `'' | 'a''\\ ' | 'é€表😀'`)
		if charset[1] == "1" {
			t.values = append(t.values, g.bytes(200))
		}
		types = append(types, t)
	}
	return types
}
