package database

import (
	"os/exec"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestOptionsThatAreRefused(t *testing.T) {
	for cure, given := range map[string]map[string]string{
		"disable, require or verify": {"tls": "yes"},
		"--option tls=verify":        {"tls": "require", "caFile": "ca.pem"},
		"--option table=":            {"as": "copy"},
		"as in CSV":                  {"exclude": `a"b`},
	} {
		_, err := ParseOptions(given, "")
		if !errs.Is(err, errs.Invalid) || !strings.Contains(err.Error(), cure) {
			t.Errorf("%v: %v", given, err)
		}
	}
}

func TestExcludesAnObjectAndWhatItHolds(t *testing.T) {
	options, err := ParseOptions(map[string]string{"exclude": "blog, shop.audit,,\"a,\"\"b\"\nshop.public.log"}, "")
	testkit.Must(t, err)
	testkit.Equal(t, options.Exclude, []string{"blog", "shop.audit", `a,"b`, "shop.public.log"})
	for path, want := range map[string]bool{
		"blog": true, "blog/public/posts": true, "blogs": false, `a,"b`: true,
		"shop": false, "shop/audit/trail": true, "shop/public/log": true, "shop/public/logs": false, "audit": false,
	} {
		if options.Excludes(strings.Split(path, "/")...) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestExcludeOptionCanBeTypedIntoAShell(t *testing.T) {
	earlier := Options{Exclude: []string{"blog"}}
	testkit.Equal(t, earlier.ExcludeOption("shop", "Log"), "--option exclude=blog,shop.Log")
	for _, name := range []string{"a b", " lead", `o'd"d,`, "$HOME", "a;b", "é", "two\nlines", `back\slash`, "*"} {
		typed, err := exec.Command("sh", "-c", "set -- "+earlier.ExcludeOption(name)+`; printf %s "$2"`).Output()
		testkit.Must(t, err)
		parsed, err := ParseOptions(map[string]string{"exclude": strings.TrimPrefix(string(typed), "exclude=")}, "")
		testkit.Must(t, err)
		testkit.Equal(t, parsed.Exclude, []string{"blog", name})
	}
}

func TestChooseLogin(t *testing.T) {
	application := []Login{{"root", ""}, {"admin", "of admin\n"}, {"app", "of app"}}
	for name, c := range map[string]struct{ options, client, want Login }{
		"the first that has a password":  {want: Login{"admin", "of admin"}},
		"a user gets its own password":   {options: Login{User: "app"}, want: Login{"app", "of app"}},
		"and never another's":            {options: Login{User: "guest"}, want: Login{User: "guest"}},
		"the client outranks the others": {client: Login{"app", "given"}, want: Login{"app", "given"}},
		"options outrank the client":     {options: Login{"admin", "secret"}, client: Login{"app", "given"}, want: Login{"admin", "secret"}},
	} {
		run := &Run{Options: Options{User: c.options.User, Password: c.options.Password}}
		if got := run.ChooseLogin(c.client, application...); got != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
