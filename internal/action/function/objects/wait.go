package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/condition"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
)

// A long wait polls less often.
const (
	shortestWaitPoll = 500 * time.Millisecond
	longestWaitPoll  = 5 * time.Second
)

var waitV2 = WaitLanguage{
	Check: condition.CheckTemplate,
	Holds: func(text string, object condition.Object, _ func(string) (string, error)) (bool, error) {
		return condition.Template(text, object)
	},
}.Function("WaitV2")

// WaitLanguage is how conditions are written, which is all that Wait and WaitV2 differ in.
type WaitLanguage struct {
	Check      func(text string) error
	Holds      func(text string, object condition.Object, render func(string) (string, error)) (bool, error)
	SeesTarget bool
}

type waitArgs struct {
	Timeout    string
	Conditions struct{ AnyOf, AllOf []waitCondition }
}

type waitCondition struct {
	Condition       string
	ObjectReference v1alpha1.ObjectReference
}

// Function returns the function that waits for conditions in this language.
func (l WaitLanguage) Function(name string) function.Function {
	return function.Function{
		Name: name, Required: []string{"timeout", "conditions"}, Verbatim: []string{"condition"},
		Weight: function.LightWeight, Mode: function.Cluster, ReportsFirstWrite: true, ReadsWorkload: l.SeesTarget,
		Kind: function.Driver{
			Reconcile: l.reconcile,
			Validate: func(given function.Args) error {
				args, err := l.parse(given)
				if err == nil && !function.Unrendered(args.Timeout) {
					_, err = args.limit()
				}
				return err
			},
		},
	}
}

func (l WaitLanguage) parse(given function.Args) (waitArgs, error) {
	args, err := function.Decode[waitArgs](given)
	if err != nil {
		return args, err
	}
	all := args.all()
	if len(all) == 0 {
		return args, errs.New(errs.Invalid, "conditions has none; list them under anyOf or allOf")
	}
	for i, each := range all {
		if err := checkReference(each.ObjectReference); err != nil {
			return args, fmt.Errorf("conditions.%s: %w", args.pathOf(i), err)
		}
		if err := l.Check(each.Condition); err != nil {
			return args, errs.New(errs.Invalid, "conditions.%s.condition: %v", args.pathOf(i), err)
		}
	}
	return args, nil
}

func (a waitArgs) all() []waitCondition { return slices.Concat(a.Conditions.AnyOf, a.Conditions.AllOf) }

func (a waitArgs) pathOf(i int) string {
	if i < len(a.Conditions.AnyOf) {
		return fmt.Sprintf("anyOf[%d]", i)
	}
	return fmt.Sprintf("allOf[%d]", i-len(a.Conditions.AnyOf))
}

func (a waitArgs) limit() (time.Duration, error) {
	limit, err := budget.Parse(a.Timeout)
	if err != nil {
		return 0, errs.New(errs.Invalid, "timeout: %v", err)
	}
	return limit, nil
}

// waitBegun says when the current attempt began, since each attempt has the whole timeout.
const waitBegun function.Value[waitAttempt] = "begun"

type waitAttempt struct {
	Attempt int32     `json:"attempt"`
	Time    time.Time `json:"time"`
}

func (l WaitLanguage) reconcile(ctx context.Context, call function.Call) (rules.Move, error) {
	args, err := l.parse(call.Args)
	if err != nil {
		return rules.Move{}, err
	}
	limit, err := args.limit()
	if err != nil {
		return rules.Move{}, err
	}
	begun, err := waitBegun.Get(call)
	if err != nil {
		return rules.Move{}, err
	}
	if begun.Attempt != call.Phase.Attempts {
		return waitBegun.Set(call, waitAttempt{Attempt: call.Phase.Attempts, Time: call.Now})
	}
	var unmet []string
	held, needed := 0, len(args.Conditions.AllOf)
	for i, each := range args.all() {
		switch holds, err := l.evaluate(ctx, call, each); {
		case err != nil:
			unmet = append(unmet, fmt.Sprintf("%s on %s (%v)", args.pathOf(i), &each.ObjectReference, err))
		case !holds:
			unmet = append(unmet, fmt.Sprintf("%s on %s", args.pathOf(i), &each.ObjectReference))
		case i < len(args.Conditions.AnyOf):
			return rules.Move{Done: true}, nil
		default:
			held++
		}
	}
	if needed > 0 && held == needed {
		return rules.Move{Done: true}, nil
	}
	since := begun.Time
	own := budget.Start(since, limit)
	if own.Expired(call.Now) {
		return rules.Move{}, errs.New(errs.NotReady,
			"after its timeout of %s, these conditions did not hold: %s; look at the objects, or raise the phase's timeout",
			budget.Format(limit), strings.Join(unmet, ", "))
	}
	return rules.Move{
		Waiting: "waiting for the condition " + strings.Join(unmet, ", "), Fraction: float64(held) / float64(max(needed, 1)),
		Wake: own.Cap(call.Now.Add(min(max(call.Now.Sub(since)/20, shortestWaitPoll), longestWaitPoll))),
	}, nil
}

// evaluate reads an object and evaluates a condition on it. An error may be transient:
// the object, its kind or the right to read it may be what is awaited.
func (l WaitLanguage) evaluate(ctx context.Context, call function.Call, each waitCondition) (bool, error) {
	object, err := objectAt(call, each.ObjectReference, "")
	if err == nil {
		object, err = needObject(ctx, call, object)
	}
	if err != nil {
		return false, err
	}
	holds, err := l.Holds(each.Condition, object.Object, call.Render)
	if err != nil && object.GetKind() == "Secret" {
		err = errors.New("it fails, with an error that might show the Secret")
	}
	return holds, err
}
