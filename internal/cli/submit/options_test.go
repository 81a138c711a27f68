package submit

import (
	"testing"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/testkit"
)

func parseOptions(options ...string) (*CallFlags, error) {
	flags := &CallFlags{}
	cmd := &cobra.Command{}
	flags.BindInputs(&env.Env{}, cmd)
	var args []string
	for _, option := range options {
		args = append(args, "--option", option)
	}
	return flags, cmd.ParseFlags(args)
}

func TestRepeatedExcludesAddUp(t *testing.T) {
	postgres := manifest.Blueprint{Blueprint: restore.Blueprint{Name: "postgres", Builtin: true}}
	for name, test := range map[string]struct {
		blueprint manifest.Blueprint
		options   []string
		want      string
	}{
		"a database takes CSV":                 {postgres, []string{"exclude=a,b", `exclude="c,d"`}, `a,b,"c,d"`},
		"files take lines":                     {manifest.Blueprint{Blueprint: restore.Blueprint{Name: "files", Builtin: true}}, []string{"exclude=a,b", "exclude=c"}, "a,b\nc"},
		"a user's Blueprint takes lines":       {manifest.Blueprint{Blueprint: restore.Blueprint{Name: "postgres"}}, []string{"exclude=a", "exclude=b"}, "a\nb"},
		"an empty value adds nothing":          {postgres, []string{"exclude=a", "exclude="}, "a"},
		"an empty value replaces the backup's": {postgres, []string{"exclude="}, ""},
		"no value leaves the backup's":         {postgres, nil, "inherited"},
	} {
		t.Run(name, func(t *testing.T) {
			flags, err := parseOptions(test.options...)
			testkit.Must(t, err)
			call := v1alpha1.Action{Options: map[string]string{"exclude": "inherited"}}
			flags.ApplyInputs(&call, &test.blueprint)
			testkit.Equal(t, call.Options["exclude"], test.want)
		})
	}
}

func TestAnyOtherOptionTakesOneValue(t *testing.T) {
	_, err := parseOptions("database=shop", "port=1", "database=shop")
	testkit.Must(t, err)
	for _, options := range [][]string{{"database=shop", "database=blog"}, {"database=", "database=blog"}, {"database=shop", "database"}} {
		if _, err := parseOptions(options...); err == nil || !testkit.HasNames(err.Error(), "database", "--option") {
			t.Errorf("%q: got the error %v, want one that names the option", options, err)
		}
	}
}
