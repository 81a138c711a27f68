package kanister

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/yamlfile"
)

// setStatus is as much of an ActionSet's status as is kept.
type setStatus struct {
	State v1alpha1.State `json:"state"`
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
	Progress statusProgress `json:"progress"`
	Actions  []struct {
		Phases     []phaseStatus                `json:"phases"`
		DeferPhase phaseStatus                  `json:"deferPhase"`
		Artifacts  map[string]v1alpha1.Artifact `json:"artifacts"`
	} `json:"actions"`
}

type phaseStatus struct {
	Name     string                          `json:"name"`
	State    v1alpha1.State                  `json:"state"`
	Output   map[string]apiextensionsv1.JSON `json:"output"`
	Progress statusProgress                  `json:"progress"`
}

type statusProgress struct {
	LastTransitionTime *metav1.Time `json:"lastTransitionTime"`
}

// readStatus gives an ActionSet that Kanister has finished its history, and marks one that Kanister has only begun.
func readStatus(written yamlfile.Node, d *yamlfile.Document, set *v1alpha1.ActionSet) []fieldpath.Flaw {
	var status setStatus
	if _, remarks := written.Decode(&status); len(remarks) > 0 {
		return []fieldpath.Flaw{remarks[0].Flaw}
	}
	switch status.State {
	case v1alpha1.StateComplete, v1alpha1.StateFailed:
		set.Spec.History = status.history(set.CreationTimestamp)
	case v1alpha1.StatePending, v1alpha1.StateRunning:
		d.Unfinished = status.State
	default:
		if status.State != "" || len(status.Actions) > 0 {
			return []fieldpath.Flaw{written.Path.Field("state").Flawf(
				"%q does not say whether Kanister has run this; make it complete or failed or, to run it, remove the status",
				status.State)}
		}
	}
	return nil
}

func (s *setStatus) history(created metav1.Time) *v1alpha1.History {
	history := &v1alpha1.History{Operator: "Kanister", State: s.State, EndTime: s.Progress.LastTransitionTime}
	if !created.IsZero() {
		history.StartTime = &created
	}
	if s.State == v1alpha1.StateFailed {
		history.Error = causeIn(s.Error.Message)
	}
	for _, action := range s.Actions {
		past := v1alpha1.PastAction{Artifacts: action.Artifacts}
		for _, phase := range action.Phases {
			past.Phases = append(past.Phases, phase.past())
		}
		if action.DeferPhase.State != "" {
			past.DeferPhase = new(action.DeferPhase.past())
		}
		// Until an action succeeds, Kanister shows its templates there.
		if s.State == v1alpha1.StateFailed && slices.ContainsFunc(slices.Collect(maps.Values(past.Artifacts)), unrendered) {
			past.Artifacts = nil
		}
		history.Actions = append(history.Actions, past)
	}
	return history
}

func unrendered(artifact v1alpha1.Artifact) bool {
	return strings.Contains(fmt.Sprint(artifact.KeyValue, artifact.KopiaSnapshot), "{{")
}

func (p *phaseStatus) past() v1alpha1.PastPhase {
	past := v1alpha1.PastPhase{Name: p.Name, State: cmp.Or(p.State, v1alpha1.StatePending), Output: map[string]string{}}
	if past.State.Finished() {
		past.EndTime = p.Progress.LastTransitionTime
	}
	for key, value := range p.Output {
		text := string(value.Raw)
		_ = json.Unmarshal(value.Raw, &text) // any other type stays as its JSON
		past.Output[key] = text
	}
	return past
}

// quoted is where Kanister's errors go on to repeat a log, a pod or a command, with the keys in them not redacted.
var quoted = regexp.MustCompile(`(?is)(\r|\n|\\n|Pod details|Pod status|std(out|err):|--profile|--password|\{\\*"Location).*`)

// causeIn is the part of a failure's message that is safe to keep.
func causeIn(message string) string {
	// Newer releases write a chain of errors as JSON.
	type link struct {
		Message string
		Cause   *link
	}
	var first link
	if json.Unmarshal([]byte(message), &first) == nil && first.Message != "" {
		message = first.Message
		for next := first.Cause; next != nil; next = next.Cause {
			message += ": " + next.Message
		}
	}
	return fmt.Sprintf("%.1000s", strings.TrimRight(quoted.ReplaceAllString(message, ""), " :,("))
}
