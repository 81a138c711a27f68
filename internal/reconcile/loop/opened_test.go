package loop

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func TestOnlyAFreshOpeningOfTheKnownRepositoryCounts(t *testing.T) {
	queued := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		annotation string
		ready      metav1.ConditionStatus
		want       bool
	}{
		"just opened":            {Opened("1f", queued.Add(-time.Second)), metav1.ConditionTrue, true},
		"not opened":             {"", metav1.ConditionTrue, false},
		"another disk":           {Opened("2e", queued), metav1.ConditionTrue, false},
		"copied from an old run": {Opened("1f", queued.Add(-openedFor)), metav1.ConditionTrue, false},
		"last seen failing":      {Opened("1f", queued), metav1.ConditionFalse, false},
	} {
		t.Run(name, func(t *testing.T) {
			set, repository := &v1alpha1.ActionSet{}, &v1alpha1.Repository{}
			set.Annotations = map[string]string{v1alpha1.AnnotationOpened: test.annotation}
			repository.Status.ID = "1f"
			repository.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: test.ready}}
			testkit.Equal(t, OpenedByCaller(set, queued, repository), test.want)
		})
	}
}
