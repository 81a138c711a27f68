package rdb

// The types of values. Those from 22 on differ between Redis and Valkey.
const (
	typeString        = 0
	typeList          = 1
	typeSet           = 2
	typeHash          = 4
	typeSortedSet     = 5
	typeModule        = 7
	typeZipmap        = 9
	typeListZiplist   = 10
	typeIntset        = 11
	typeSortedZiplist = 12
	typeHashZiplist   = 13
	typeQuicklist     = 14
	typeStream1       = 15
	typeHashListpack  = 16
	typeSortedPack    = 17
	typeQuicklist2    = 18
	typeStream2       = 19
	typeSetListpack   = 20
	typeStream3       = 21

	valkeyExpiringHash = 22

	redisExpiringHash     = 24
	redisExpiringListpack = 25
	redisStream4          = 26
	redisStream5          = 27
)

const (
	timeSize     = 8
	doubleSize   = 8
	streamIDSize = 16
)

func (f Format) hasExpiringFields(kind byte) bool {
	if f.Valkey {
		return kind == valkeyExpiringHash
	}
	return kind == redisExpiringHash || kind == redisExpiringListpack
}

// skipValue finds the end of a value. It never looks into one: the server that loads it does.
func (in *input) skipValue(format Format, kind byte) {
	switch kind {
	case typeString, typeZipmap, typeListZiplist, typeIntset, typeSortedZiplist, typeHashZiplist, typeHashListpack, typeSortedPack, typeSetListpack:
		in.skipString()
	case typeList, typeSet, typeQuicklist:
		in.repeat(in.skipString)
	case typeHash:
		in.repeat(in.skipPair)
	case typeSortedSet:
		in.repeat(func() {
			in.skipString()
			in.skip(doubleSize)
			in.weight += 2 * stringOverhead // for the node of a skip list
		})
	case typeQuicklist2:
		in.repeat(func() {
			in.length() // how the node is packed
			in.skipString()
		})
	case typeModule:
		in.skipModuleData()
	case typeStream1, typeStream2, typeStream3:
		in.skipStream(kind)
	default:
		in.skipOwnValue(format, kind)
	}
}

// skipOwnValue is for the types that only one of Redis and Valkey has.
func (in *input) skipOwnValue(format Format, kind byte) {
	switch {
	case format.Valkey && kind == valkeyExpiringHash:
		in.repeat(func() {
			in.skipPair()
			in.skip(timeSize)
		})
	case !format.Valkey && kind == redisExpiringHash:
		in.skip(timeSize) // the first expiry, from which the others count
		in.repeat(func() {
			in.length()
			in.skipPair()
		})
	case !format.Valkey && kind == redisExpiringListpack:
		in.skip(timeSize)
		in.skipString()
	case !format.Valkey && (kind == redisStream4 || kind == redisStream5):
		in.skipStream(kind)
	default:
		in.unknown("the type %d", kind)
	}
}

func (in *input) skipPair() {
	in.skipString()
	in.skipString()
}

// skipModuleData follows the tag that each item of a module has.
func (in *input) skipModuleData() {
	const end, signed, unsigned, float, double, text = 0, 1, 2, 3, 4, 5
	in.length() // the module's id
	for tag := in.length(); tag != end; tag = in.length() {
		switch tag {
		case signed, unsigned:
			in.length()
		case float:
			in.skip(doubleSize / 2)
		case double:
			in.skip(doubleSize)
		case text:
			in.skipString()
		default:
			in.unknown("the tag %d of a module", tag)
		}
	}
}

// skipStream skips a value of the type stream. It relies on later versions of that type having higher numbers.
func (in *input) skipStream(kind byte) {
	in.repeat(in.skipPair)
	in.skipLengths(3) // the length and the last id
	if kind >= typeStream2 {
		in.skipLengths(5) // the first id, the highest deleted id, and the count of all entries ever
	}
	in.repeat(func() { in.skipGroup(kind) })
	if kind < redisStream4 {
		return
	}
	// What idempotent producers have sent lies between two limits and two counters.
	in.skipLengths(2)
	in.repeat(func() {
		in.skipString()
		in.repeat(func() {
			in.skipString()
			in.skipLengths(2)
		})
	})
	in.skipLengths(2)
}

func (in *input) skipGroup(kind byte) {
	skipID := func() { in.skip(streamIDSize) }
	in.skipString()
	in.skipLengths(2) // the last id
	if kind >= typeStream2 {
		in.length() // the entries that were read
	}
	in.repeat(func() { // pending entries, each with its deliveries
		in.skip(streamIDSize + timeSize)
		in.length()
		in.weight += 4 * stringOverhead
	})
	in.repeat(func() { // consumers
		in.skipString()
		in.skip(timeSize)
		if kind >= typeStream3 {
			in.skip(timeSize)
		}
		in.repeat(skipID)
	})
	if kind >= redisStream5 {
		in.repeat(skipID) // entries that a consumer has given back
	}
}
