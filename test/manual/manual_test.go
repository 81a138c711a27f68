// Package manual_test holds the README, docs and the commands' help against the program.
package manual_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/cli"
	"belay.dev/belay/internal/testkit"
)

func pages(t *testing.T) map[string]string {
	names, err := filepath.Glob(filepath.Join(testkit.Root(), "docs", "*.md"))
	testkit.Must(t, err)
	texts := map[string]string{}
	for _, name := range append(names, filepath.Join(testkit.Root(), "README.md"), filepath.Join(testkit.Root(), "CHANGELOG.md")) {
		texts[name] = testkit.Read(name)
	}
	return texts
}

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	typed      = regexp.MustCompile(`(?m)(?:^ *|\| )belay ([^#|<>&;\n]*)`)
	mentioned  = regexp.MustCompile("`belay ([^`]*)`")
	word       = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
)

func commandsIn(script string) (lines []string) {
	for _, found := range typed.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", ""), -1) {
		lines = append(lines, found[1])
	}
	return lines
}

func examplesOf(cmd *cobra.Command) []string {
	lines := commandsIn(cmd.Example)
	for _, child := range cmd.Commands() {
		lines = append(lines, examplesOf(child)...)
	}
	return lines
}

func find(line string) (*cobra.Command, []string, error) {
	root := cli.Commands()
	root.InitDefaultCompletionCmd()
	words := word.FindAllString(line, -1)
	for i := range words {
		words[i] = strings.Trim(words[i], `'"`)
	}
	cmd, args, err := root.Find(words)
	cmd.InitDefaultHelpFlag()
	return cmd, args, err
}

func TestCommandsToTypeAreAccepted(t *testing.T) {
	lines := examplesOf(cli.Commands())
	for _, text := range pages(t) {
		for _, block := range shellBlock.FindAllStringSubmatch(text, -1) {
			lines = append(lines, commandsIn(block[1])...)
		}
	}
	for _, line := range lines {
		cmd, args, err := find(line)
		for _, check := range []func() error{func() error { return cmd.ParseFlags(args) }, func() error { return cmd.ValidateArgs(cmd.Flags().Args()) }, cmd.ValidateRequiredFlags, cmd.ValidateFlagGroups} {
			if err == nil {
				err = check()
			}
		}
		if err != nil {
			t.Errorf("belay %s: %v", line, err)
		}
	}
	testkit.Equal(t, len(lines) > 100, true)
}

func TestMentionedCommandsAndFlagsExist(t *testing.T) {
	for name, text := range pages(t) {
		for _, found := range mentioned.FindAllStringSubmatch(text, -1) {
			cmd, args, err := find(found[1])
			if err != nil {
				t.Errorf("%s: %s: %v", name, found[0], err)
			}
			for _, arg := range args {
				flag, long := strings.CutPrefix(strings.Trim(arg, "[]"), "--")
				if flag, _, _ = strings.Cut(flag, "="); long && flag != "" && cmd.Flag(flag) == nil {
					t.Errorf("%s: %s has no --%s", name, cmd.CommandPath(), flag)
				}
			}
		}
	}
}

func TestWholeObjectsAreValid(t *testing.T) {
	whole, count := regexp.MustCompile("(?s)```yaml\n(apiVersion: belay.dev.*?)```"), 0
	for name, text := range pages(t) {
		for _, block := range whole.FindAllStringSubmatch(text, -1) {
			file := filepath.Join(t.TempDir(), filepath.Base(name)+".yaml")
			testkit.Must(t, os.WriteFile(file, []byte(block[1]), 0o600))
			var said bytes.Buffer
			if count++; cli.Main([]string{"validate", "-f", file}, os.Stdin, &said, &said) != 0 {
				t.Error(said.String())
			}
		}
	}
	testkit.Equal(t, count >= 5, true)
}

func TestLinksLeadSomewhere(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for name, text := range pages(t) {
		for _, found := range link.FindAllStringSubmatch(text, -1) {
			target := text
			if found[1] != "" {
				target = testkit.Read(filepath.Join(filepath.Dir(name), found[1]))
			}
			anchored := found[2] == "" || slices.ContainsFunc(heading.FindAllStringSubmatch(target, -1), func(title []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == found[2]
			})
			if _, err := os.Stat(filepath.Join(filepath.Dir(name), found[1])); err != nil || !anchored {
				t.Errorf("%s: the link %s leads nowhere", name, found[0][1:])
			}
		}
	}
}
