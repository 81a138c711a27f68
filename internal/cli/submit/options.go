package submit

import (
	"fmt"
	"strings"

	"belay.dev/belay/internal/cli/cmdline"
)

// OptionExclude is the one option that may be given several times.
const OptionExclude = "exclude"

// optionFlag is the flag --option. Its values for exclude add up, and it refuses a second value for any other key.
type optionFlag struct{ *CallFlags }

func (optionFlag) Type() string { return "KEY=VALUE" }

func (optionFlag) String() string { return "" }

func (f optionFlag) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	earlier, repeated := f.Options[key]
	switch {
	case found && key == OptionExclude:
		f.Exclude(value)
		return nil
	case found && repeated && value != earlier:
		return fmt.Errorf("the option %s is given twice, with different values; keep one", key)
	}
	return f.Options.Set(text)
}

// Exclude adds values to the option exclude. The option has them one to a line, since a pattern for files may hold a comma.
func (c *CallFlags) Exclude(values ...string) {
	for _, value := range values {
		if value != "" {
			c.excludes = append(c.excludes, value)
		}
		c.Options = cmdline.Merged(c.Options, cmdline.Pairs{OptionExclude: strings.Join(c.excludes, "\n")})
	}
}
