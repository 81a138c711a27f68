package database

import (
	"encoding/csv"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// TLS is the value of the option "tls". The empty value leaves the choice to the engine.
type TLS string

// The values of the option tls.
const (
	TLSDisable TLS = "disable"
	TLSRequire TLS = "require"
	TLSVerify  TLS = "verify"
)

// Options are those of the action. docs/databases.md and docs/drills.md explain them.
type Options struct {
	User, Password string
	// Database narrows the action to one database.
	Database string
	// Exclude names what a backup leaves out on purpose: a database, or what the engine can name in one, such as DATABASE.TABLE.
	Exclude []string
	// Table narrows a restore to one table, and As gives that another name.
	Table, As string
	TLS       TLS
	CAFile    string

	Query, QueryDatabase string
	ServerArgs           []string

	// All has every option as it was given, also those of one engine.
	All map[string]string
}

// ParseOptions checks the options that all engines share.
func ParseOptions(given map[string]string, password string) (Options, error) {
	options := Options{
		User: given["user"], Password: password, Database: given["database"], Table: given["table"], As: given["as"],
		TLS: TLS(given["tls"]), CAFile: given["caFile"],
		Query: given["query"], QueryDatabase: given["queryDatabase"], ServerArgs: strings.Fields(given["serverArgs"]), All: given,
	}
	switch {
	case !slices.Contains([]TLS{"", TLSDisable, TLSRequire, TLSVerify}, options.TLS):
		return options, errs.New(errs.Invalid, "the option tls is %q; use disable, require or verify", options.TLS)
	case options.CAFile != "" && options.TLS != TLSVerify:
		return options, errs.New(errs.Invalid, "the option caFile would have no effect; add --option tls=verify")
	case options.As != "" && options.Table == "":
		return options, errs.New(errs.Invalid, "the option as gives one table another name; add --option table=NAME")
	}
	list := csv.NewReader(strings.NewReader(given["exclude"]))
	list.TrimLeadingSpace, list.FieldsPerRecord = true, -1
	lines, err := list.ReadAll()
	if err != nil {
		return options, errs.New(errs.Invalid, `the option exclude is not a list (%v); `+
			`put commas between the names, and write a name that has a comma or a quote as in CSV: "a,""b"`, err)
	}
	options.Exclude = slices.DeleteFunc(slices.Concat(lines...), func(name string) bool { return name == "" })
	return options, nil
}

// Excludes reports whether the option exclude names an object, or something that holds it, as in Excludes("shop", "public", "orders").
func (o Options) Excludes(path ...string) bool {
	for i := range path {
		if slices.Contains(o.Exclude, strings.Join(path[:i+1], ".")) {
			return true
		}
	}
	return false
}

// ExcludeOption returns the flag that also excludes an object, for an error message to suggest.
func (o Options) ExcludeOption(path ...string) string {
	var list strings.Builder
	writer := csv.NewWriter(&list)
	_ = writer.WriteAll([][]string{append(slices.Clone(o.Exclude), strings.Join(path, "."))}) // a Builder does not fail
	value := "exclude=" + strings.TrimSuffix(list.String(), "\n")
	if strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz0123456789_.,=-") != "" {
		value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
	}
	return "--option " + value
}
