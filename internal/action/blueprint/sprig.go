package blueprint

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	oldsemver "github.com/Masterminds/semver"
	"github.com/Masterminds/semver/v3"
	"github.com/Masterminds/sprig/v3"
)

// templateFuncs are Sprig 3's, which answer as Sprig 2's do wherever those have an answer, since Kanister has Sprig 2.
func templateFuncs() template.FuncMap {
	funcs := sprig.TxtFuncMap()
	// These would reach the operator's environment or network, or hold it up.
	for _, name := range []string{"env", "expandenv", "getHostByName", "bcrypt", "htpasswd", "derivePassword"} {
		delete(funcs, name)
	}
	for name := range strings.FieldsSeq("int int64 add add1 sub mul div mod max min biggest float64 addf add1f subf mulf divf maxf minf ceil floor round") {
		funcs[name] = adapt(funcs[name], decimal)
	}
	for name := range strings.FieldsSeq("date dateInZone date_in_zone htmlDate htmlDateInZone ago") {
		funcs[name] = adapt(funcs[name], moment)
	}
	for name := range strings.FieldsSeq("hasKey get keys values pluck pick omit") {
		funcs[name] = anyMap(funcs[name])
	}
	limitSizes(funcs)
	generate, _ := funcs["genPrivateKey"].(func(string) string)
	funcs["genPrivateKey"] = func(kind string) (string, error) {
		if !slices.Contains([]string{"rsa", "ecdsa", "ed25519"}, kind) {
			return "", fmt.Errorf("there is no key of the type %q; choose rsa, ecdsa or ed25519", kind)
		}
		return generate(kind), nil
	}
	// These are built in. They are named here so that their results are metered too.
	maps.Copy(funcs, template.FuncMap{
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln, "html": template.HTMLEscaper, "js": template.JSEscaper,
		"urlquery": template.URLQueryEscaper,
	})
	funcs["semverCompare"] = semverCompare
	funcs["shellQuote"] = func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	return funcs
}

// adapt has each argument that may be of any type pass through change first.
func adapt(function any, change func(any) any) any {
	original := reflect.ValueOf(function)
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		args = spread(args, original.Type().IsVariadic())
		for i, arg := range args {
			if arg.Kind() == reflect.Interface && !arg.IsNil() {
				args[i] = reflect.ValueOf(change(arg.Interface()))
			}
		}
		return original.Call(args)
	}).Interface()
}

// anyMap lets a function that reads a dict take any map with text keys, since a phase's Output is a dict in Kanister.
func anyMap(function any) any {
	original := reflect.ValueOf(function)
	dict := reflect.TypeFor[map[string]any]()
	in := slices.Collect(original.Type().Ins())
	for i, each := range in {
		switch each {
		case dict:
			in[i] = reflect.TypeFor[any]()
		case reflect.SliceOf(dict):
			in[i] = reflect.TypeFor[[]any]()
		}
	}
	variadic := original.Type().IsVariadic()
	return reflect.MakeFunc(reflect.FuncOf(in, slices.Collect(original.Type().Outs()), variadic), func(args []reflect.Value) []reflect.Value {
		args = spread(args, variadic)
		for i, arg := range args {
			if arg.Kind() == reflect.Interface {
				args[i] = reflect.ValueOf(dictOf(arg.Elem()))
			}
		}
		return original.Call(args)
	}).Interface()
}

// dictOf panics on what is no such map, which is how Sprig's functions fail.
func dictOf(value reflect.Value) map[string]any {
	dict := map[string]any{}
	if !value.IsValid() {
		return dict
	}
	if value.Kind() != reflect.Map || value.Type().Key().Kind() != reflect.String {
		panic("expected a map, and got " + value.Type().String())
	}
	if given, isDict := reflect.TypeAssert[map[string]any](value); isDict {
		return given
	}
	for key, item := range value.Seq2() {
		dict[key.String()] = item.Interface()
	}
	return dict
}

// spread lays a variadic function's last arguments out one by one.
func spread(args []reflect.Value, variadic bool) []reflect.Value {
	if !variadic {
		return args
	}
	last := len(args) - 1
	rest := args[last]
	args = args[:last:last]
	for i := range rest.Len() {
		args = append(args, rest.Index(i))
	}
	return args
}

// decimal reads "08" and "010" as 8 and 10, which Sprig 3 takes for octal.
func decimal(value any) any {
	switch value := value.(type) {
	case count:
		return int64(value)
	case string:
		if number, err := strconv.ParseInt(value, 10, 64); err == nil {
			return number
		}
	}
	return value
}

// moment lets `.Time | date` give the action's time. Sprig takes any text for now, which differs from phase to phase.
func moment(value any) any {
	text, _ := value.(string)
	if parsed, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return parsed
	}
	return value
}

// belowMajor matches <15 and <15.x, which Sprig 2 holds to be true of 15.2.
var belowMajor = regexp.MustCompile(`(<\s*v?\d+)(?:\.[xX*])*(\s|,|\||$)`)

func semverCompare(constraint, version string) (bool, error) {
	oldConstraint, constraintErr := oldsemver.NewConstraint(belowMajor.ReplaceAllString(constraint, "${1}.0.0${2}"))
	if oldVersion, err := oldsemver.NewVersion(version); err == nil && constraintErr == nil {
		return oldConstraint.Check(oldVersion), nil
	}
	wanted, err := semver.NewConstraint(constraint)
	if err != nil {
		return false, err
	}
	given, err := semver.NewVersion(version)
	return err == nil && wanted.Check(given), err
}
