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

// decode converts arguments to a struct. It is lenient, since templates yield only strings: "3" is a number, and a word is a list of one.
func decode[T any](args Args) (T, error) {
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
	if from.Kind() == reflect.String && (to.Kind() == reflect.Int || to.Kind() == reflect.Bool) && unrendered(from.String()) {
		return "", nil
	}
	return from.Interface(), nil
}

func unrendered(text string) bool { return strings.Contains(text, "{{") }

type checkable interface{ check() error }

func decodeChecked[T checkable](given Args) (T, error) {
	args, err := decode[T](given)
	if err != nil {
		return args, err
	}
	return args, args.check()
}

// checkOnly is a Driver's Validate for arguments that can check themselves.
func checkOnly[T checkable](given Args) error {
	_, err := decodeChecked[T](given)
	return err
}

// splitNames reads a list whose entries may each hold several names, as a template's output does.
func splitNames(list []string) []string { return strings.Fields(strings.Join(list, " ")) }

func filledIn(name, value string) error {
	if value == "" {
		return errs.New(errs.Invalid, "%s is empty; give it a value", name)
	}
	return nil
}

// parseSwitch reads a boolean that a template may have left empty.
func parseSwitch(name, text string, fallback bool) (bool, error) {
	on, err := strconv.ParseBool(cmp.Or(strings.TrimSpace(text), strconv.FormatBool(fallback)))
	if err != nil {
		return false, errs.New(errs.Invalid, "%s is %q; give true or false", name, text)
	}
	return on, nil
}
