package kanister

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	oldsemver "github.com/Masterminds/semver"
	"github.com/Masterminds/semver/v3"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/action/templates"
)

// EmulateSprig2 has Sprig 3's functions answer as Sprig 2's do wherever those have an answer, since Kanister has Sprig 2.
func EmulateSprig2(funcs template.FuncMap) {
	for name := range strings.FieldsSeq("int int64 add add1 sub mul div mod max min biggest float64 addf add1f subf mulf divf maxf minf ceil floor round") {
		funcs[name] = adapt(funcs[name], decimal)
	}
	for name := range strings.FieldsSeq("date dateInZone date_in_zone htmlDate htmlDateInZone ago") {
		funcs[name] = adapt(funcs[name], moment)
	}
	for name := range strings.FieldsSeq("hasKey get keys values pluck pick omit") {
		funcs[name] = anyMap(funcs[name])
	}
	funcs["semverCompare"] = semverCompare
}

// adapt has each argument that may be of any type pass through change first.
func adapt(function any, change func(any) any) any {
	original := reflect.ValueOf(function)
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		args = templates.Spread(args, original.Type().IsVariadic())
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
		args = templates.Spread(args, variadic)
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

// count is an output that is a number in Kanister. It also prints with %s.
type count int64

func (c count) String() string { return strconv.FormatInt(int64(c), 10) }

// OutputOf gives a phase's outputs the types that they have in Kanister.
func OutputOf(phase *v1alpha1.PhaseStatus) any {
	replicas, err := strconv.ParseInt(phase.Output[objects.OriginalCount], 10, 64)
	if phase.Func != objects.ScaleWorkload || err != nil {
		return phase.Output
	}
	return map[string]count{objects.OriginalCount: count(replicas)}
}

// OutputAsText turns a result of OutputOf into text, and reports whether it had anything else.
func OutputAsText(output any) (_ any, changed bool) {
	counts, typed := output.(map[string]count)
	if !typed {
		return output, false
	}
	return map[string]string{objects.OriginalCount: counts[objects.OriginalCount].String()}, true
}
