package stack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/release"
)

// member holds the facts of one module. It has an entry if the Stack enables it, and a Module if that exists.
type member struct {
	name   string
	stack  *v1alpha1.Stack
	entry  *v1alpha1.StackModule
	module *v1alpha1.Module
	// template is the ModuleTemplate to install, or nil. problem says why the Module cannot be what the entry asks for.
	template *v1alpha1.ModuleTemplate
	problem  error

	outcome rules.Outcome
}

// gather lists the enabled modules, and then those to delete.
func (c controller) gather(ctx context.Context, stack *v1alpha1.Stack) ([]*member, error) {
	var list v1alpha1.ModuleList
	if err := c.Client.List(ctx, &list, client.InNamespace(stack.Namespace), client.MatchingLabels{v1alpha1.LabelStack: stack.Name}); err != nil {
		return nil, err
	}
	left := map[string]*v1alpha1.Module{}
	for i, module := range list.Items {
		left[module.Name] = &list.Items[i]
	}
	var members []*member
	for i, entry := range stack.Spec.Modules {
		if !stack.DeletionTimestamp.IsZero() {
			break
		}
		m := &member{name: string(entry.Name), stack: stack, entry: &stack.Spec.Modules[i], module: left[string(entry.Name)]}
		templates, err := c.templates(ctx, stack.Namespace, m.name)
		if err != nil {
			return nil, err
		}
		m.chooseTemplate(templates)
		members = append(members, m)
		delete(left, m.name)
	}
	for _, module := range list.Items {
		if left[module.Name] != nil {
			members = append(members, &member{name: module.Name, stack: stack, module: left[module.Name]})
		}
	}
	return members, nil
}

// templates lists a module's ModuleTemplates, highest version first. They are those of the Stack's namespace or, if that has none of
// the name, of the operator's.
func (c controller) templates(ctx context.Context, namespace, name string) ([]v1alpha1.ModuleTemplate, error) {
	var list v1alpha1.ModuleTemplateList
	for _, from := range []string{namespace, c.Namespace} {
		if err := c.Cache.List(ctx, &list, client.InNamespace(from), client.MatchingFields{published.Name: name}); err != nil {
			return nil, err
		} else if len(list.Items) > 0 {
			break
		}
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.ModuleTemplate) int {
		return cmp.Or(compareVersions(b.Spec.Version, a.Spec.Version), cmp.Compare(a.Name, b.Name))
	})
	return list.Items, nil
}

func compareVersions(a, b v1alpha1.Version) int {
	first, errA := semver.NewVersion(string(a))
	second, errB := semver.NewVersion(string(b))
	if errA != nil || errB != nil {
		return cmp.Compare(a, b)
	}
	return first.Compare(second)
}

func (m *member) channel() string {
	if m.entry == nil || m.entry.Version != "" {
		return ""
	}
	return cmp.Or(m.entry.Channel, m.stack.Spec.Channel, v1alpha1.DefaultChannel)
}

// version is the one that the Module has been given.
func (m *member) version() v1alpha1.Version {
	if m.module == nil {
		return ""
	}
	return v1alpha1.Version(cmp.Or(m.module.Annotations[v1alpha1.AnnotationVersion], m.module.Status.Version))
}

// minVersion is the lowest version that is not a downgrade. After a rollback, that is the version which runs.
func (m *member) minVersion() v1alpha1.Version {
	running := v1alpha1.Version(m.module.Status.Version)
	if meta.IsStatusConditionTrue(m.module.Status.Conditions, v1alpha1.ConditionRecovered) && running != "" &&
		compareVersions(running, m.version()) < 0 {
		return running
	}
	return m.version()
}

func (m *member) chooseTemplate(templates []v1alpha1.ModuleTemplate) {
	offering := func(version v1alpha1.Version, channel string) *v1alpha1.ModuleTemplate {
		for i, template := range templates {
			if slices.Contains(template.Spec.Channels, channel) && channel != "" ||
				version != "" && compareVersions(template.Spec.Version, version) == 0 {
				return &templates[i]
			}
		}
		return nil
	}
	asked := "the channel " + m.channel()
	if m.entry.Version != "" {
		asked = "the version " + string(m.entry.Version)
	}
	m.template = offering(m.entry.Version, m.channel())
	switch {
	case m.template == nil:
		m.problem = errs.New(errs.NotFound, "no ModuleTemplate of %s has %s; %s", m.name, asked, describeOffers(templates))
	case m.version() != "" && compareVersions(m.template.Spec.Version, m.minVersion()) < 0 && !m.entry.AllowDowngrade:
		m.problem = errs.New(reasonDowngrade,
			"%s stays at %s, since %s would take it down to %s; to go there, set allowDowngrade", m.name, m.version(), asked, m.template.Spec.Version)
	default:
		return
	}
	m.template = offering(m.version(), "") // the Module keeps its version, and its values can still be changed
}

const reasonDowngrade errs.Reason = "DowngradeRefused"

func describeOffers(templates []v1alpha1.ModuleTemplate) string {
	if len(templates) == 0 {
		return "publish one, in this namespace or the operator's"
	}
	var offers []string
	for _, template := range templates[:min(len(templates), 5)] {
		offers = append(offers, strings.TrimSuffix(fmt.Sprintf("%s %v", template.Spec.Version, template.Spec.Channels), " []"))
	}
	return "on offer: " + strings.Join(offers, ", ")
}

// desiredSpec is the spec that the Module should have.
func (m *member) desiredSpec() v1alpha1.ModuleSpec {
	if m.template == nil {
		spec := *m.module.Spec.DeepCopy()
		spec.Suspend = m.entry.Suspend
		spec.DeletionPolicy = cmp.Or(m.entry.DeletionPolicy, spec.DeletionPolicy)
		spec.Protect = cmp.Or(m.entry.Protect, spec.Protect)
		return spec
	}
	spec, entry := *m.template.Spec.Module.DeepCopy(), m.entry
	if spec.Helm != nil && spec.Helm.Repository != "" {
		spec.Helm.Version = cmp.Or(spec.Helm.Version, string(m.template.Spec.Version))
	}
	if entry.Values != nil {
		merged, _ := json.Marshal(values.Merge(values.Of(spec.Values), values.Of(entry.Values))) // it came from JSON
		spec.Values = &apiextensionsv1.JSON{Raw: merged}
	}
	spec.ValuesFrom = append(spec.ValuesFrom, entry.ValuesFrom...)
	spec.Suspend = spec.Suspend || entry.Suspend
	spec.ServiceAccountName = m.stack.Spec.ServiceAccountName
	spec.Protect = cmp.Or(entry.Protect, spec.Protect)
	spec.Timeout = cmp.Or(entry.Timeout, spec.Timeout)
	spec.DeletionPolicy = cmp.Or(entry.DeletionPolicy, spec.DeletionPolicy)
	return spec
}

func (m *member) deleting() bool { return m.module != nil && !m.module.DeletionTimestamp.IsZero() }

// mustOrphan reports whether a Module that is being removed still needs the entry's deletionPolicy: Orphan. The entry counts even
// while the Stack or the Module is being deleted.
func (m *member) mustOrphan() bool {
	return m.module != nil && (m.entry == nil || m.deleting()) && m.module.Spec.DeletionPolicy != v1alpha1.DeletionOrphan &&
		slices.ContainsFunc(m.stack.Spec.Modules, func(entry v1alpha1.StackModule) bool {
			return string(entry.Name) == m.name && entry.DeletionPolicy == v1alpha1.DeletionOrphan
		})
}

func (m *member) disabled() bool { return m.entry == nil && !m.deleting() }

func (m *member) missing() bool { return m.module == nil && m.template != nil }

func (m *member) outdated() bool {
	return m.entry != nil && m.module != nil && !m.deleting() &&
		(release.Digest(m.desiredSpec()) != release.Digest(m.module.Spec) ||
			m.template != nil && string(m.template.Spec.Version) != m.module.Annotations[v1alpha1.AnnotationVersion])
}
