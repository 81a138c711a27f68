package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/backup"
)

const (
	// arrivalGrace lets objects that are applied together arrive in any order.
	arrivalGrace = 15 * time.Second
	// defaultPatience allows for a pod to start and to list a large repository.
	defaultPatience = 15 * time.Minute
)

// planning is how far an attempt can be planned now.
type planning struct {
	repository *v1alpha1.Repository
	// refresh is the value of the annotation with which the Repository has to be asked for a listing or a record.
	refresh string
	waiting *v1alpha1.Wait
	refusal error
	plan    *restore.Plan
}

// errNotYet ends the planning of a reconcile whose input is on its way.
var errNotYet = errors.New("an input is on its way")

// gatherPlanning reads the inputs of a plan, and makes the plan if they are all there. It writes nothing.
func (c controller) gatherPlanning(ctx context.Context, f *facts) (planning, error) {
	p := &planner{controller: c, facts: f, api: c.As(f.account())}
	err := p.makePlan(ctx)
	waited := f.now.Sub(f.status.Attempt.StartTime.Time)
	patience, _ := budget.ParseOr(string(f.restore.Spec.PickupTimeout), defaultPatience) // the API server has checked it
	switch {
	case errors.Is(err, errNotYet) && waited >= patience:
		return planning{refusal: errs.New(errs.PickupTimeout, "it could not be planned within %s (%s); mend that, or raise pickupTimeout",
			budget.Format(patience), p.waiting.Message)}, nil
	case errors.Is(err, errNotYet):
	case !errs.IsPermanent(err):
		return p.planning, err
	case p.mayArrive && waited < arrivalGrace:
		p.waiting = loop.Wait(err)
	default:
		p.refusal = err
	}
	return p.planning, nil
}

// planner is the state of gatherPlanning.
type planner struct {
	controller
	planning
	facts *facts
	// api acts as the Restore's ServiceAccount.
	api client.Client
	// mayArrive means that the last error could come from an object that has not been applied yet.
	mayArrive bool
}

func (p *planner) await(reason, message string) error {
	p.waiting = &v1alpha1.Wait{Reason: reason, Message: message}
	return errNotYet
}

func (p *planner) makePlan(ctx context.Context) error {
	object := p.facts.restore
	p.mayArrive = true
	request, err := p.request(ctx)
	if err != nil {
		return err
	}
	listed, err := p.listing(ctx, request)
	if err != nil {
		return err
	}
	p.mayArrive = false
	if err := restore.CheckPast(request.Spec.At, p.facts.now); err != nil {
		return err
	}
	from, notes, err := restore.Choose(listed.Catalogue, request.Source(), request.Spec, request.ServerSettings())
	if err != nil {
		return err
	}
	sources := restore.Sources{Blueprints: p.Client, Target: p.api, Record: func(b backup.Backup) (backup.Record, error) { return p.record(listed, b) }}
	gathered, err := restore.Gather(ctx, sources, request, listed.Catalogue, from)
	if err != nil {
		return err
	}
	gathered.Earlier = p.facts.earlier()
	if p.plan, err = restore.Make(gathered); err != nil {
		return err
	}
	if p.awaitsPVC(gathered.Inventory) {
		p.plan = nil
		return p.await("WaitingForPVC", "waiting a moment for a PVC that names this Restore; with when: Now, a missing PVC is created at once")
	}
	p.plan.Notes = slices.Concat(notes, from.Warnings, p.plan.Notes)
	if object.Spec.DryRun {
		return nil
	}
	return p.plan.Consent(request.Spec)
}

// request returns the spec with the backup that has been chosen for it before, if one has.
func (p *planner) request(ctx context.Context) (restore.Request, error) {
	object := p.facts.restore
	request := restore.Request{Spec: object.Spec.DeepCopy(), Namespace: object.Namespace, Env: map[string]string{}, Standalone: !p.InCluster()}
	if plan := p.facts.status.Plan; plan != nil {
		request.Spec.Backup, request.Spec.Before, request.Spec.At = plan.Backup, nil, plan.At
	}
	if request.Spec.EnvSecret() == "" {
		return request, nil
	}
	var secret corev1.Secret
	err := p.api.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: request.Spec.EnvSecret()}, &secret)
	if apierrors.IsNotFound(err) {
		err = errs.New(errs.NotFound, "the Secret %q of local.envSecret does not exist; create it, and retry", request.Spec.EnvSecret())
	}
	for name, value := range secret.Data {
		request.Env[name] = string(value)
	}
	return request, err
}

// listing returns the stored listing if it has the backup that an id names, and else one that was made for this attempt.
func (p *planner) listing(ctx context.Context, request restore.Request) (backup.Listed, error) {
	p.repository = &v1alpha1.Repository{}
	err := p.Client.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Spec.Repository}, p.repository)
	if apierrors.IsNotFound(err) {
		return backup.Listed{}, p.await("WaitingForDependency", fmt.Sprintf("waiting for the Repository %q to be created", request.Spec.Repository))
	}
	if err != nil {
		return backup.Listed{}, err
	}
	listed, err := catalogue.Read(ctx, p.api, p.repository)
	if err != nil {
		return listed, err
	}
	if slices.ContainsFunc(listed.Backups, func(b backup.Backup) bool { return b.ID == request.Spec.Backup && b.State != backup.Incomplete }) {
		return listed, nil
	}
	access, began := loop.Access(p.repository), p.facts.status.Attempt.StartTime.Time
	switch {
	case access.SettledSince(began) && access.Err != nil:
		return listed, access.Err
	case access.SettledSince(began) && listed.Time.Before(began.Add(-time.Minute)): // The margin allows for clock skew between two nodes.
		return listed, errs.New(errs.Failed, "the worker's listing was not stored; check that the namespace's quota has room for a ConfigMap, and retry")
	case access.SettledSince(began):
		return listed, nil
	}
	return listed, p.ask("")
}

func (p *planner) token(id string) string {
	return fmt.Sprintf("%.8s-%d/%s", p.facts.restore.UID, p.facts.status.Attempt.Number, id)
}

// ask has the Repository listed, with the record of a backup if id names one. It lets a request that is under way end first.
func (p *planner) ask(id string) error {
	access := p.repository.Status.Access
	if access.Deadline == nil && access.Refresh == p.repository.Annotations[v1alpha1.AnnotationRefresh] && access.Refresh != p.token(id) {
		p.refresh = p.token(id)
	}
	waiting := cmp.Or(access.Waiting, &v1alpha1.Wait{Reason: "WaitingForRepository", Message: "a worker is reading it"})
	return p.await(waiting.Reason, "listing the repository "+p.repository.Spec.URL+": "+waiting.Message)
}

type recordKey struct {
	restore types.UID
	backup  string
}

func (p *planner) record(listed backup.Listed, b backup.Backup) (backup.Record, error) {
	if record, enough := restore.ListedRecord(b); enough {
		return record, nil
	}
	key := recordKey{p.facts.restore.UID, b.ID}
	if listed.Record != nil && listed.Record.ID == b.ID {
		p.records.Store(key, *listed.Record)
	}
	kept, _ := p.records.Load(key)
	if record, found := kept.(backup.Record); found {
		return record, nil
	}
	if access := p.repository.Status.Access; access.Refresh == p.token(b.ID) && access.Deadline == nil {
		return backup.Record{}, cmp.Or[error](loop.Error(access.Error),
			errs.New(errs.Damaged, "the record of the backup %s cannot be read; restore the data alone, to pvc/NAME", b.ID))
	}
	return backup.Record{}, p.ask(b.ID)
}

func (c controller) forgetRecords(uid types.UID) {
	c.records.Range(func(key, _ any) bool {
		if kept, _ := key.(recordKey); kept.restore == uid {
			c.records.Delete(key)
		}
		return true
	})
}
