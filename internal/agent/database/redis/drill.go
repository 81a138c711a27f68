package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/database"
)

// StartDrill starts an empty server with the source's settings.
func (Engine) StartDrill(ctx context.Context, run *database.Run, source database.Manifest) (database.Server, error) {
	if err := checkOptions(run.Options); err != nil {
		return nil, err
	}
	return startPrivate(ctx, run, source, "none.rdb")
}

// Rows counts the keys without an expiry. The manifest leaves out the hashes whose fields expire, of which any number may be left.
func (s *server) Rows(_ context.Context, name string) (map[string]int64, error) {
	s.counting.Lock()
	defer s.counting.Unlock()
	about, err := s.info()
	index := int(number(name))
	lasting := about.keyspace()[index].lasting
	if restored := s.restored.databases[index]; restored != nil {
		lasting -= min(max(lasting-restored.lasting, 0), restored.fading)
	}
	return map[string]int64{lastingKeys: lasting}, err
}

// Answer runs one command, written as for redis-cli.
func (s *server) Answer(_ context.Context, restored []string) (string, error) {
	words, err := splitCommand(cmp.Or(s.run.Options.Query, "DBSIZE"))
	if err != nil {
		return "", err
	}
	if err := s.exec("SELECT", cmp.Or(s.run.Options.QueryDatabase, append(restored, "0")[0])); err != nil {
		return "", err
	}
	var args []any
	for _, word := range words[1:] {
		args = append(args, word)
	}
	reply, err := s.do(words[0], args...)
	return formatReply(reply), err
}

func formatReply(reply any) string {
	switch reply := reply.(type) {
	case nil:
		return ""
	case []byte:
		return string(reply)
	case []any:
		columns := make([]string, len(reply))
		for i, item := range reply {
			columns[i] = formatReply(item)
		}
		return strings.Join(columns, "|")
	}
	return fmt.Sprint(reply)
}

// splitCommand splits at blanks, and knows both kinds of quotes. Double ones may hold escapes such as \n and \xff.
func splitCommand(line string) (words []string, err error) {
	for line = strings.TrimSpace(line); line != ""; line = strings.TrimSpace(line) {
		end := strings.IndexAny(line+" ", " \t\r\n\"'")
		word := line[:end]
		line = line[end:]
		if strings.HasPrefix(line, `"`) || strings.HasPrefix(line, "'") {
			var quoted string
			if quoted, line, err = cutQuoted(line); err != nil {
				return nil, err
			}
			word += quoted
		}
		words = append(words, word)
	}
	if len(words) == 0 {
		return nil, errors.New("it is empty")
	}
	return words, nil
}

func cutQuoted(line string) (text, rest string, err error) {
	var out []byte
	quote := line[0]
	for rest = line[1:]; rest != ""; {
		c, size := rest[0], 1
		switch {
		case c == quote:
			return string(out), rest[1:], nil
		case c != '\\' || len(rest) == 1:
		case quote == '"':
			c, size = unescape(rest)
		case rest[1] == quote:
			c, size = quote, 2
		}
		out, rest = append(out, c), rest[size:]
	}
	return "", "", errors.New("it has a quote that is not closed")
}

func unescape(text string) (c byte, size int) {
	if len(text) >= 4 && text[1] == 'x' {
		if value, err := strconv.ParseUint(text[2:4], 16, 8); err == nil {
			return byte(value), 4
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}
