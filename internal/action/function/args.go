package function

import (
	"cmp"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"

	"belay.dev/belay/internal/base/errs"
)

// Decode converts arguments to a struct. It is lenient, since templates yield only strings: "3" is a number, and a word is a list of one.
func Decode[T any](args Args) (T, error) {
	var typed T
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{Result: &typed, WeaklyTypedInput: true, DecodeHook: passTemplates})
	if err != nil {
		return typed, err
	}
	if err := decoder.Decode(args); err != nil {
		return typed, errs.New(errs.Invalid, "an argument has the wrong type: %v", errors.Unwrap(err))
	}
	return typed, nil
}

// passTemplates lets validation, which renders nothing, accept a template where a number or a switch is due.
func passTemplates(from, to reflect.Value) (any, error) {
	if from.Kind() == reflect.String && (to.Kind() == reflect.Int || to.Kind() == reflect.Bool) && Unrendered(from.String()) {
		return "", nil
	}
	return from.Interface(), nil
}

// Unrendered reports whether text still has a template, as during validation.
func Unrendered(text string) bool { return strings.Contains(text, "{{") }

type checkable interface{ Check() error }

// DecodeChecked is Decode for arguments that can check themselves.
func DecodeChecked[T checkable](given Args) (T, error) {
	args, err := Decode[T](given)
	if err != nil {
		return args, err
	}
	return args, args.Check()
}

// CheckOnly is a Driver's Validate for arguments that can check themselves.
func CheckOnly[T checkable](given Args) error {
	_, err := DecodeChecked[T](given)
	return err
}

// SplitNames reads a list whose entries may each hold several names, as a template's output does.
func SplitNames(list []string) []string { return strings.Fields(strings.Join(list, " ")) }

// FilledIn fails if an argument is empty.
func FilledIn(name, value string) error {
	if value == "" {
		return errs.New(errs.Invalid, "%s is empty; give it a value", name)
	}
	return nil
}

// ParseSwitch reads a boolean that a template may have left empty.
func ParseSwitch(name, text string, fallback bool) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(strings.TrimSpace(text), strconv.FormatBool(fallback)))
	if err != nil {
		return false, errs.New(errs.Invalid, "%s is %q; give true or false", name, text)
	}
	return on, nil
}

// Patterns splits a list of patterns at line breaks too, since an option is one string.
func Patterns(list []string) []string {
	return strings.FieldsFunc(strings.Join(list, "\n"), func(r rune) bool { return r == '\n' || r == '\r' })
}
