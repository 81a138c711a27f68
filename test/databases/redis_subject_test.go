//go:build e2e

package databases_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	redigo "github.com/gomodule/redigo/redis"

	"belay.dev/belay/internal/testkit"
)

var (
	redisOwn    = flavor{name: "redis", blueprint: "redis", variable: "REDISCLI_AUTH", start: startRedisSubject, released: true}
	redis8      = flavor{name: "redis-8", blueprint: "redis", variable: "REDISCLI_AUTH", tools: "redis-8", start: startRedisSubject, released: true}
	redisValkey = flavor{name: "valkey-9", blueprint: "redis", variable: "VALKEYCLI_AUTH", tools: "valkey-9", start: startRedisSubject, released: true}

	redisFlavors = []flavor{redisOwn, redis8, redisValkey}
)

func init() { flavors = append(flavors, redisFlavors...) }

func eachRedis(t *testing.T, test func(t *testing.T, f flavor, u user)) {
	t.Parallel()
	for _, f := range redisFlavors {
		t.Run(f.name, func(t *testing.T) { test(t, f, f.user(t)) })
	}
}

// redisSubject talks to its server through a driver, so that any byte can be sent and read.
type redisSubject struct{ redis }

func startRedisSubject(t *testing.T, f flavor) subject { return startRedisOf(t, f) }

func startRedisOf(t *testing.T, f flavor, settings ...string) redisSubject {
	t.Helper()
	return redisSubject{redis{server: newServer(t), host: "127.0.0.1", flavor: f}.start(settings...)}
}

// redisSession fails the test at any error.
type redisSession struct {
	redigo.Conn
	t *testing.T
}

func (r redisSubject) session(database int) redisSession {
	r.t.Helper()
	c, err := redigo.Dial("tcp", net.JoinHostPort(r.host, r.port), redigo.DialPassword(password), redigo.DialDatabase(database))
	testkit.Must(r.t, err)
	r.t.Cleanup(func() { _ = c.Close() })
	return redisSession{c, r.t}
}

func (s redisSession) do(command string, args ...any) any {
	s.t.Helper()
	reply, err := s.Do(command, args...)
	if err != nil {
		s.t.Fatalf("%s: %v", command, err)
	}
	return reply
}

func (s redisSession) texts(command string, args ...any) []string {
	s.t.Helper()
	texts, err := redigo.Strings(s.do(command, args...), nil)
	testkit.Must(s.t, err)
	return texts
}

func (s redisSession) knows(command string) bool {
	return s.do("COMMAND", "INFO", command).([]any)[0] != nil
}

var redisFilled = []int{0, 3, 7}

const redisLibrary = "#!lua name=%s\nredis.register_function('%[1]s', function() return %d end) -- %s"

// fill adds a module's type only for some seeds, and a type that takes a temporary server for others, since each changes how a restore works.
func (r redisSubject) fill(seed uint64) {
	g := redisGenerator{Rand: rand.New(rand.NewPCG(seed, 16)), redisSession: r.session(0)}
	defer g.Close()
	kinds := []func(string){g.text, g.list, g.set, g.sortedSet, g.hash, g.stream, g.derived}
	if g.knows("HPEXPIREAT") {
		kinds = append(kinds, g.expiringHash)
	}
	if g.knows("VADD") && seed%3 == 2 {
		kinds = append(kinds, g.vectorSet)
	}
	if g.knows("ARSET") && seed%3 == 0 {
		kinds = append(kinds, g.array)
	}
	for _, database := range redisFilled {
		g.do("SELECT", database)
		for i, name := range redisEdges {
			g.do("SET", name, redisEdges[len(redisEdges)-1-i])
		}
		for i := range 8 * len(kinds) {
			name := fmt.Sprintf("%d:%s", i, g.value())
			if kinds[i%len(kinds)](name); g.IntN(3) == 0 {
				g.do("PEXPIREAT", name, g.future())
			}
		}
	}
	g.do("SET", "random", g.random(300_000))
	g.do("RPUSH", "large", g.random(700_000), g.random(700_000))
	for _, name := range []string{"first", "second"} {
		g.do("FUNCTION", "LOAD", "REPLACE", fmt.Sprintf(redisLibrary, name, g.Int32(), strings.Repeat("é", g.IntN(200))))
	}
}

func (r redisSubject) spoil() {
	s := r.session(0)
	defer s.Close()
	for _, database := range redisFilled {
		s.do("SELECT", database)
		s.do("DEL", "", "0", "random")
		s.do("RPUSH", "newer", "x")
	}
	s.do("FUNCTION", "LOAD", "REPLACE", fmt.Sprintf(redisLibrary, "newer", 0, ""))
}

func (r redisSubject) addDatabases(count int) {
	for database := range count {
		r.do("-n", strconv.Itoa(database), "MSET", "number", strconv.Itoa(database), "other", "x")
	}
}

func (r redisSubject) fingerprint() map[string]string {
	s := r.session(0)
	defer s.Close()
	var libraries []string
	for _, library := range s.do("FUNCTION", "LIST", "WITHCODE").([]any) {
		libraries = append(libraries, fmt.Sprintf("%s", library))
	}
	found := map[string]string{"functions": strings.Join(slices.Sorted(slices.Values(libraries)), "\n")}
	for line := range strings.Lines(string(s.do("INFO", "keyspace").([]byte))) {
		name, _, isDatabase := strings.Cut(line, ":")
		if !isDatabase {
			continue
		}
		s.do("SELECT", strings.TrimPrefix(name, "db"))
		var lines strings.Builder
		for _, key := range slices.Sorted(slices.Values(s.texts("KEYS", "*"))) {
			kind := s.do("TYPE", key).(string)
			fmt.Fprintf(&lines, "%.40q %s %d %.8x\n", key, kind, s.do("PEXPIRETIME", key), sha256.Sum256(fmt.Append(nil, []byte(key), s.read(key, kind))))
		}
		found[name] = lines.String()
	}
	return found
}

// read uses the commands of each type, and not DUMP.
func (s redisSession) read(key, kind string) any {
	switch kind {
	case "string":
		return s.do("GET", key)
	case "list":
		return fmt.Sprintf("%q", s.texts("LRANGE", key, 0, -1))
	case "set":
		return fmt.Sprintf("%q", slices.Sorted(slices.Values(s.texts("SMEMBERS", key))))
	case "zset":
		return s.do("ZRANGE", key, 0, -1, "WITHSCORES")
	case "hash":
		fields := redigo.Args{}.AddFlat(slices.Sorted(slices.Values(s.texts("HKEYS", key))))
		read := []any{fmt.Sprintf("%q", fields), s.do("HMGET", append([]any{key}, fields...)...)}
		if s.knows("HPEXPIRETIME") {
			read = append(read, s.do("HPEXPIRETIME", append([]any{key, "FIELDS", len(fields)}, fields...)...))
		}
		return read
	case "stream":
		return s.do("XINFO", "STREAM", key, "FULL", "COUNT", 0)
	case "array":
		return []any{s.do("ARSCAN", key, 0, 1<<40), s.do("ARNEXT", key)}
	case "vectorset":
		var read []any
		for _, element := range s.texts("VRANGE", key, "-", "+", -1) {
			read = append(read, element, s.do("VEMB", key, element), s.do("VGETATTR", key, element))
		}
		return read
	}
	s.t.Fatalf("the key %q has the unknown type %s", key, kind)
	return nil
}

// redisEdges lie on each border between the encodings of a string.
var redisEdges = []string{
	"", "0", "-0", "007", "-1", "127", "128", "-128", "-129", "32767", "32768", "-32769", "2147483647", "2147483648", "-2147483648",
	"9223372036854775807", "-9223372036854775808", "9223372036854775808", "1.5", " 1", "\x00", "\r\n", "\xff\xfe", oddName, "{tag}", "*",
	strings.Repeat("a", 63), strings.Repeat("ab", 32), strings.Repeat("abc", 6000),
}

var redisScores = []float64{0, 1, -1, 0.1, 1.0 / 3, 1 << 53, math.MaxFloat64, -math.MaxFloat64, 2.2250738585072014e-308, math.Inf(1), math.Inf(-1)}

type redisGenerator struct {
	*rand.Rand
	redisSession
}

func (g redisGenerator) random(size int) string {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return string(data)
}

func (g redisGenerator) value() string {
	if g.IntN(2) == 0 {
		return redisEdges[g.IntN(len(redisEdges))]
	}
	return g.random([]int{1, 20, 63, 64, 65, 16383, 16384}[g.IntN(7)])
}

func (g redisGenerator) future() int64 { return 4_000_000_000_000 + g.Int64N(1<<40) }

// items are few or many, and numbers, short or of any size, so that a collection gets each of its encodings.
func (g redisGenerator) items() (items []any) {
	style := g.IntN(3)
	for i := range []int{1, 3, 20, 600}[g.IntN(4)] {
		switch {
		case style == 0:
			items = append(items, g.Int64()>>g.IntN(64)-int64(i))
		case style == 1 || i > 8:
			items = append(items, g.random(1+g.IntN(12)))
		default:
			items = append(items, g.value())
		}
	}
	return items
}

func (g redisGenerator) text(key string) { g.do("SET", key, g.value()) }

func (g redisGenerator) list(key string) { g.do("RPUSH", append([]any{key}, g.items()...)...) }

func (g redisGenerator) set(key string) { g.do("SADD", append([]any{key}, g.items()...)...) }

func (g redisGenerator) sortedSet(key string) {
	args := []any{key}
	for _, item := range g.items() {
		args = append(args, []float64{redisScores[g.IntN(len(redisScores))], g.NormFloat64()}[g.IntN(2)], item)
	}
	g.do("ZADD", args...)
}

func (g redisGenerator) hash(key string) {
	args, items := []any{key}, g.items()
	for i, item := range items {
		args = append(args, item, items[len(items)-1-i])
	}
	g.do("HSET", args...)
}

func (g redisGenerator) expiringHash(key string) {
	g.hash(key)
	fields := slices.Sorted(slices.Values(g.texts("HKEYS", key)))
	for _, field := range fields[:1+g.IntN(min(len(fields), 5))] {
		g.do("HPEXPIREAT", key, g.future(), "FIELDS", 1, field)
	}
}

func (g redisGenerator) stream(key string) {
	items := g.items()
	for i, item := range items[:min(len(items), 150)] {
		g.do("XADD", key, fmt.Sprintf("%d-%d", i+1, uint64(math.MaxUint64)>>(i%64)), "field", item)
	}
	for group := range g.IntN(3) {
		g.do("XGROUP", "CREATE", key, group, 0)
		g.do("XGROUP", "CREATECONSUMER", key, group, "idle")
		g.do("XREADGROUP", "GROUP", group, g.random(5), "COUNT", 1+g.IntN(30), "STREAMS", key, ">")
		if g.knows("XNACK") && g.IntN(2) == 0 {
			g.do("XNACK", key, group, "FAIL", "IDS", 1, "1-18446744073709551615")
		}
	}
	if g.knows("XCFGSET") && g.IntN(2) == 0 {
		g.do("XCFGSET", key, "IDMP-DURATION", 86400)
		g.do("XADD", key, "IDMP", "producer", g.random(8), "*", "field", "once")
	}
	if g.IntN(3) == 0 { // this may leave it empty, and an entry pending that is gone
		g.do("XDEL", key, "1-18446744073709551615")
	}
}

// derived are the kinds that a server keeps in a string or a sorted set.
func (g redisGenerator) derived(key string) {
	switch g.IntN(3) {
	case 0:
		g.do("PFADD", append([]any{key}, g.items()...)...)
	case 1:
		g.do("SETBIT", key, g.IntN(1<<20), 1)
	default:
		g.do("GEOADD", key, 360*g.Float64()-180, 170*g.Float64()-85, g.value())
	}
}

func (g redisGenerator) vectorSet(key string) {
	for i := range 1 + g.IntN(20) {
		g.do("VADD", key, "VALUES", 3, g.Float64(), g.Float64(), g.Float64(), i, "SETATTR", fmt.Sprintf(`{"n":%d}`, i))
	}
}

func (g redisGenerator) array(key string) {
	g.do("ARINSERT", key, g.value())
	g.do("ARSET", append([]any{key, g.IntN(1 << 30)}, g.items()...)...)
}
