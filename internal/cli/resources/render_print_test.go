package resources

import "testing"

func TestCommandLine(t *testing.T) {
	for _, test := range []struct {
		words []any
		want  string
	}{
		{[]any{"pg_dump", "--host=db", 5432}, "pg_dump --host=db 5432"},
		{[]any{"echo", "it's here", ""}, `echo 'it'\''s here' ''`},
		{[]any{"sh", "-c", "echo $0", "name"}, "sh -c\necho $0\nname"},
	} {
		if got := commandLine(test.words); got != test.want {
			t.Errorf("commandLine(%v) = %q, want %q", test.words, got, test.want)
		}
	}
}
