package cmdline

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestParseNames(t *testing.T) {
	for _, test := range []struct{ args, want, wantErr string }{
		{args: "actionsets", want: "[actionset/]"},
		{args: "module shop blog", want: "[module/shop module/blog]"},
		{args: "module/shop repository/main", want: "[module/shop repository/main]"},
		{args: "module/", wantErr: "name"},
		{args: "modul/shop", wantErr: `"modul"`},
	} {
		got, err := ParseNames(strings.Fields(test.args))
		if test.wantErr != "" {
			if !IsUsageError(err) || !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("%s: got the error %v, want a usage error with %q", test.args, err, test.wantErr)
			}
		} else if err != nil || fmt.Sprint(got) != test.want {
			t.Errorf("%s: got %v, %v; want %s", test.args, got, err, test.want)
		}
	}
}

func TestParseName(t *testing.T) {
	// An empty result stands for a usage error.
	for args, want := range map[string]string{"monday": "actionset/monday", "module shop": "module/shop", "module/shop module/blog": ""} {
		got, err := ParseName(strings.Fields(args))
		if IsUsageError(err) != (want == "") || want != "" && got.String() != want {
			t.Errorf("%s: got %v, %v; want %q", args, got, err, want)
		}
	}
}

func TestIsFile(t *testing.T) {
	for arg, want := range map[string]bool{
		"-": true, "./main": true, "/etc/main": true, "~/main": true, "shop.YAML": true, "main": false, "shop/main": false, "": false,
	} {
		if got := IsFile(arg); got != want {
			t.Errorf("IsFile(%q) = %v, want %v", arg, got, want)
		}
	}
}

func TestPairs(t *testing.T) {
	for _, test := range []struct {
		args []string
		want Pairs
	}{
		{[]string{`query=a,"b"=c`}, Pairs{"query": `a,"b"=c`}},
		{[]string{"a=1", "b=", "a=2"}, Pairs{"a": "2", "b": ""}},
		{[]string{"a"}, nil},
		{[]string{"=1"}, nil},
	} {
		var got Pairs
		for _, arg := range test.args {
			if err := got.Set(arg); (err != nil) != (test.want == nil) {
				t.Errorf("Set(%q) = %v", arg, err)
			}
		}
		if !maps.Equal(got, test.want) {
			t.Errorf("%q gives %v, want %v", test.args, got, test.want)
		}
	}
}
