package function

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-viper/mapstructure/v2"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// Decode converts arguments to a struct. It is lenient, since templates yield only strings: "3" is a number, and a word is a list of one.
// If the struct has a method Check, Decode calls it.
func Decode[T any](args Args) (T, error) {
	var typed T
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{Result: &typed, WeaklyTypedInput: true, DecodeHook: passTemplates})
	if err != nil {
		return typed, err
	}
	if err := decoder.Decode(args); err != nil {
		return typed, errs.New(errs.Invalid, "an argument has the wrong type: %v", errors.Unwrap(err))
	}
	if checked, is := any(typed).(interface{ Check() error }); is {
		return typed, checked.Check()
	}
	return typed, nil
}

// Prepares makes a Job's FromArgs of a function that takes decoded arguments.
func Prepares[T any](prepare func(T, *worker.Spec) error) func(Args, *worker.Spec) error {
	return func(given Args, spec *worker.Spec) error {
		args, err := Decode[T](given)
		if err != nil {
			return err
		}
		return prepare(args, spec)
	}
}

// Reconciles makes a Reconciler of a function that takes decoded arguments.
func Reconciles[T any](reconcile func(context.Context, Call, T) (rules.Move, error)) Reconciler {
	return func(ctx context.Context, call Call) (rules.Move, error) {
		args, err := Decode[T](call.Args)
		if err != nil {
			return rules.Move{}, err
		}
		return reconcile(ctx, call, args)
	}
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

// CheckOnly decodes arguments in order to validate them.
func CheckOnly[T any](given Args) error {
	_, err := Decode[T](given)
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

// Switch reads an argument as ParseSwitch does. A value that is not text leaves the fallback.
func (a Args) Switch(name string, fallback bool) (bool, error) {
	text, _ := a[name].(string)
	return ParseSwitch(name, text, fallback)
}

// Patterns splits a list of patterns at line breaks too, since an option is one string.
func Patterns(list []string) []string {
	return strings.FieldsFunc(strings.Join(list, "\n"), func(r rune) bool { return r == '\n' || r == '\r' })
}
