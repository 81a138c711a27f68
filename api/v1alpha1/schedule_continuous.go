package v1alpha1

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The actions of the Blueprint postgres that a continuous Schedule runs beside its backups.
const (
	// ActionCollect copies WAL into the archive. It is also the value of belay.dev/maintenance on the ActionSets of both actions.
	ActionCollect = "collect"
	// ActionRelease removes what the collector has set up on the server.
	ActionRelease = "release"
)

// Continuous has a PostgreSQL server's WAL collected, so that the server can be recovered to any moment. Each run then makes a base backup.
type Continuous struct {
	// Window is how far back every moment stays recoverable, such as 7d.
	Window Duration `json:"window"`
	// MaxRetainedWAL is how much WAL the server may keep for a collector that is behind. Beyond that, a gap is accepted to save its disk.
	// The default is a quarter of the workload's smallest PVC, up to 16Gi, and 1Gi for any other server.
	// +optional
	MaxRetainedWAL *resource.Quantity `json:"maxRetainedWAL,omitempty"`
}

// TimeRange is a span of time, with both of its ends.
type TimeRange struct {
	From metav1.Time `json:"from"`
	To   metav1.Time `json:"to"`
}

// ContinuousStatus reports the collection of WAL. It stays until the server has been released.
type ContinuousStatus struct {
	// DataAtRiskSeconds is how many seconds of commits would have been lost when status was last written.
	// It is left out until a moment can be recovered.
	// +optional
	DataAtRiskSeconds *int64 `json:"dataAtRiskSeconds,omitempty"`
	// SafeTime is the last moment up to which every commit can be recovered.
	// +optional
	SafeTime *metav1.Time `json:"safeTime,omitempty"`
	// LastRun is the ActionSet that collects the WAL, or that releases the server.
	// +optional
	LastRun *ScheduledRun `json:"lastRun,omitempty"`

	// Object and Options name the server that has the replication slot. They are internal bookkeeping, not for programs.
	// +optional
	Object *ObjectReference `json:"object,omitempty"`
	// +optional
	Options map[string]string `json:"options,omitempty"`
	// Action is that of lastRun, and Generation is that of the Schedule when it was named. They are internal bookkeeping, not for programs.
	// +optional
	Action string `json:"action,omitempty"`
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Report is the collector's last report. It is internal bookkeeping, not for programs.
	// +optional
	Report string `json:"report,omitempty"`
}

// Protects reports whether an action names the server that has the replication slot. Its other options, such as a Secret, may differ.
func (s *ContinuousStatus) Protects(action *Action) bool {
	return s.Server() == ServerName(action.Object, action.Options) && s.Options["pod"] == action.Options["pod"]
}

// Server returns the ServerName of the server that has the replication slot.
func (s *ContinuousStatus) Server() string { return ServerName(s.Object, s.Options) }

// ServerName tells the servers of continuous Schedules apart. The pods of one workload count as one server.
func ServerName(object *ObjectReference, options map[string]string) string {
	source := (&Action{Object: object}).Source()
	return strings.Join([]string{object.NamespaceOr(""), source, options["host"], options["port"]}, " ")
}
