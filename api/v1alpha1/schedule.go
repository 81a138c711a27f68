package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Schedule runs an action again and again, as one ActionSet each time.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=sched,categories=belay
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name of a Schedule becomes a label, so it has at most 63 characters"
// +kubebuilder:printcolumn:name="Schedule",type=string,JSONPath=`.status.effectiveSchedules.action`
// +kubebuilder:printcolumn:name="Next",type=string,JSONPath=`.status.nextRun`
// +kubebuilder:printcolumn:name="Last",type=string,JSONPath=`.status.lastRun.state`
// +kubebuilder:printcolumn:name="Success",type=date,JSONPath=`.status.lastSuccess`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Drilled",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Drilled")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Schedule struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ScheduleSpec `json:"spec"`

	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ScheduleStatus `json:"status,omitzero"`
}

// ScheduleSpec says what to run, and when.
//
// +kubebuilder:validation:XValidation:rule="has(self.action.repository) || !(has(self.prune) || has(self.check) || has(self.retention) && has(self.retention.adopt))",message="prune, check and retention.adopt need action.repository"
type ScheduleSpec struct {
	// Schedule is a cron line, an alias such as @daily, a random form such as @daily-random, or "@every 6h".
	// +kubebuilder:validation:MaxLength=400
	Schedule string `json:"schedule"`
	// TimeZone is a name such as Europe/Zurich. The default is UTC.
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
	// Window keeps a random form to some hours of the day, such as 22:00-05:00.
	// +optional
	Window string `json:"window,omitempty"`
	// Suspend starts no more runs. One that has begun goes on.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	Action Action `json:"action"`
	// Timeout is the budget of each attempt. The default is 24h.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// CleanupTimeout is the budget for a deferPhase. The default is 10m.
	// +optional
	CleanupTimeout Duration `json:"cleanupTimeout,omitempty"`
	// ServiceAccountName is the account as which the runs are done in a cluster. The default is belay.
	// +optional
	ServiceAccountName AccountName `json:"serviceAccountName,omitempty"`
	// Local describes the surroundings of phases that run as local processes.
	// +optional
	Local *Caller `json:"local,omitempty"`

	// Retries is how often a failed run is tried again, unless the next one is due first.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	Retries int32 `json:"retries,omitempty"`
	// MaxAge is how old the last success may be before the Schedule is overdue. The default is two periods.
	// +optional
	MaxAge Duration `json:"maxAge,omitempty"`
	// HistoryLimit is how many complete ActionSets are kept, and how many failed ones. The default is 3.
	// +kubebuilder:validation:Minimum=1
	// +optional
	HistoryLimit int32 `json:"historyLimit,omitempty"`

	// Retention is applied to this Schedule's backups after each good run, and before each prune.
	// A run that has artifacts and no backup record is removed by its Blueprint's delete action.
	// +optional
	Retention *Retention `json:"retention,omitempty"`
	// Prune runs in addition to the repository's global prune.
	// +optional
	Prune *Maintenance `json:"prune,omitempty"`
	// Check runs in addition to the repository's global check.
	// +optional
	Check *Maintenance `json:"check,omitempty"`
	// +optional
	Drill *Drill `json:"drill,omitempty"`
	// +optional
	Webhooks *Webhooks `json:"webhooks,omitempty"`
}

// Maintenance is a Schedule's own prune, check or drill.
type Maintenance struct {
	// Schedule has the forms and the time zone of spec.schedule. A random one keeps to spec.window.
	// +kubebuilder:validation:MaxLength=400
	Schedule string `json:"schedule"`
	// Timeout is the budget of each attempt. The default is 24h.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
}

// ScheduleStatus is all that the next run is derived from.
type ScheduleStatus struct {
	CommonStatus `json:",inline"`

	// +optional
	EffectiveSchedules EffectiveSchedules `json:"effectiveSchedules,omitzero"`
	// Installation is the UUID that its backups carry. Its retention leaves those of any other alone.
	// +optional
	Installation string `json:"installation,omitempty"`
	// Runs are those of spec.action.
	Runs `json:",inline"`
	// LastGoodBackup is the newest of its backups that was good when the repository was last listed.
	// +optional
	LastGoodBackup *ListedBackup `json:"lastGoodBackup,omitempty"`
	// Forget is the runs that apply spec.retention.
	// +optional
	Forget Runs `json:"forget,omitzero"`
	// +optional
	Prune Runs `json:"prune,omitzero"`
	// +optional
	Check Runs `json:"check,omitzero"`
	// +optional
	Delete Deletion `json:"delete,omitzero"`
	// +optional
	Drill Drills `json:"drill,omitzero"`
	// Notices wait for their webhook, oldest first.
	// +optional
	Notices []Notice `json:"notices,omitempty"`
}

// Deletion is where spec.retention stands for the runs that have artifacts and no backup record.
type Deletion struct {
	// ExpiredRuns counts those that no rule keeps, and that are still there.
	// +optional
	ExpiredRuns int32 `json:"expiredRuns,omitempty"`
	// Rules is a digest of the rules, by which an edit is noticed.
	// +optional
	Rules string `json:"rules,omitempty"`
	// RulesFollow is the last success before that edit. The rules apply once there is a later one.
	// +optional
	RulesFollow *metav1.Time `json:"rulesFollow,omitempty"`
}

// Runs is where one kind of a Schedule's runs stands.
type Runs struct {
	// CoveredUntil is the moment up to which every due time has had its run, or has been passed over.
	// +optional
	CoveredUntil *metav1.Time `json:"coveredUntil,omitempty"`
	// NextRun is left out while the Schedule is suspended or not valid.
	// +optional
	NextRun *metav1.Time `json:"nextRun,omitempty"`
	// +optional
	LastRun *ScheduledRun `json:"lastRun,omitempty"`
	// LastSuccess is when the last run that succeeded began, which is how old its data is.
	// +optional
	LastSuccess *metav1.Time `json:"lastSuccess,omitempty"`
}

// LastFailed means that the last run has failed, and that none has succeeded since, such as a person's retry.
// Its end counts, not its due time: the run before may have begun later than that.
func (r *Runs) LastFailed() bool {
	run := r.LastRun
	return run != nil && run.Error != nil && run.State == StateFailed && (r.LastSuccess == nil || r.LastSuccess.Before(cmp.Or(run.EndTime, &run.ScheduledTime)))
}

// EffectiveSchedules are the schedules with their random forms resolved.
type EffectiveSchedules struct {
	// +optional
	Action string `json:"action,omitempty"`
	// +optional
	Forget string `json:"forget,omitempty"`
	// +optional
	Prune string `json:"prune,omitempty"`
	// +optional
	Check string `json:"check,omitempty"`
	// +optional
	Drill string `json:"drill,omitempty"`
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// ScheduledRun is one attempt at a due time.
type ScheduledRun struct {
	// Name is its ActionSet's. UID is set once that exists.
	Name string `json:"name"`
	// +optional
	UID           string      `json:"uid,omitempty"`
	ScheduledTime metav1.Time `json:"scheduledTime"`
	// Attempt counts from 1.
	Attempt int32 `json:"attempt"`
	// Series is the UID of the first attempt.
	// +optional
	Series string `json:"series,omitempty"`
	State  State  `json:"state"`
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// +optional
	Error *Failure `json:"error,omitempty"`
}

// ScheduleList is a list of Schedules.
//
// +kubebuilder:object:root=true
type ScheduleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Schedule `json:"items"`
}
