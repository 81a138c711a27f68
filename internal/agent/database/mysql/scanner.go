package mysql

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
)

const streamBuffer = 256 << 10

// scanner splits a dump into statements, as the client does. It holds one statement at a time.
// It relies on the dump programs' layout, in which a statement ends with a line.
type scanner struct {
	in        *bufio.Reader
	delimiter []byte
	quoting   quoting

	// data is the current statement with the comments before it, as it is in the dump. The statement begins at start.
	data  []byte
	start int
	// groups counts the outermost parentheses in the statement, which in an INSERT are its rows.
	groups int64

	quote   byte
	comment bool
	depth   int
	err     error
}

func newScanner(in io.Reader) *scanner {
	return &scanner{in: bufio.NewReaderSize(in, streamBuffer), delimiter: []byte(";")}
}

// lead returns the comments and DELIMITER lines before the statement. After the last statement it has those at the end.
func (s *scanner) lead() []byte { return s.data[:s.start] }

// text returns the statement without its delimiter.
func (s *scanner) text() []byte { return s.data[s.start : len(s.data)-len(s.delimiter)-1] }

// next reads a statement. When it returns false, err is nil only if the dump has ended between two statements.
func (s *scanner) next() bool {
	s.data, s.start, s.groups, s.depth = s.data[:0], 0, 0, 0
	for {
		from := len(s.data)
		if err := s.readLine(); err != nil {
			s.err = err
			if errors.Is(err, io.EOF) {
				s.err = nil
				if len(bytes.TrimSpace(s.data[s.start:])) > 0 {
					s.err = errors.New("the dump ends in the middle of a statement")
				}
			}
			return false
		}
		line := s.data[from : len(s.data)-1]
		if from == s.start && s.isLead(line) {
			s.start = len(s.data)
			continue
		}
		if commented := s.lex(line); commented && s.freeDelimiter() || !commented && s.quote == 0 && !s.comment && bytes.HasSuffix(line, s.delimiter) {
			s.noteMode()
			return true
		}
	}
}

func (s *scanner) readLine() error {
	for {
		piece, err := s.in.ReadSlice('\n')
		s.data = append(s.data, piece...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (s *scanner) isLead(line []byte) bool {
	if delimiter, found := bytes.CutPrefix(line, []byte("DELIMITER ")); found {
		s.delimiter = bytes.Clone(delimiter)
		return true
	}
	// MariaDB begins with a command for its client, in a comment that no server runs.
	return len(line) == 0 || bytes.HasPrefix(line, []byte("--")) || bytes.HasPrefix(line, []byte("/*M!999999")) || bytes.HasPrefix(line, []byte("/*!999999"))
}

// lex follows the quotations, comments and parentheses in a line, and reports whether that ends in a comment.
func (s *scanner) lex(line []byte) (commented bool) {
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case s.quote != 0:
			i = s.skipQuoted(line, i)
		case s.comment:
			if bytes.HasPrefix(line[i:], []byte("*/")) {
				s.comment, i = false, i+1
			}
		case c > '/' && c != '`':
		case isQuote(c):
			s.quote = c
		case c == '(':
			s.depth++
			if s.depth == 1 {
				s.groups++
			}
		case c == ')':
			s.depth--
		case c == '/' && bytes.HasPrefix(line[i:], []byte("/*")):
			s.comment = !bytes.HasPrefix(line[i:], []byte("/*!")) && !bytes.HasPrefix(line[i:], []byte("/*M!"))
			i++
		case startsLineComment(line[i:]):
			return true
		}
	}
	return false
}

// skipQuoted returns the place of the closing quote, or the end of the line.
func (s *scanner) skipQuoted(line []byte, i int) int {
	quote, escapes := s.quote, s.quoting.escapes(s.quote)
	for ; i < len(line); i++ {
		if line[i] == quote {
			s.quote = 0
			break
		}
		if line[i] == '\\' && escapes {
			i++
		}
	}
	return i
}

// freeDelimiter mends a routine, trigger or event whose body ends in a comment. mysqldump puts the delimiter on that line,
// where the client overlooks it. What follows shows that this is no comment in the middle of the body.
func (s *scanner) freeDelimiter() bool {
	for _, end := range []string{" */;;\n", " */ ;;\n", " ;;\n"} {
		if string(s.delimiter) != ";;" || !bytes.HasSuffix(s.data, []byte(end)) {
			continue
		}
		following, _ := s.in.Peek(len("/*!50003 SET time_zone"))
		if bytes.HasPrefix(following, []byte("DELIMITER ;\n")) || string(following) == "/*!50003 SET time_zone" {
			s.data = slices.Insert(s.data, len(s.data)-len(end), '\n')
			return true
		}
	}
	return false
}

// objectSetting matches a setting that the dump makes for the next view, routine, trigger or event, or takes back after it.
var objectSetting = regexp.MustCompile(`(?i)^/\*!(?:50001|50003|50106) SET (\S+?) *= *(.*?) \*/ ?$`)

func (s *scanner) noteMode() {
	if match := objectSetting.FindSubmatch(s.text()); match != nil && string(match[1]) == "sql_mode" {
		s.quoting = quotingOf(string(match[2]))
	}
}
