package overview_test

import (
	"slices"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/testkit"
)

func TestOneDamageIsOneProblem(t *testing.T) {
	in := func(namespace string, object client.Object) client.Object {
		object.SetNamespace(namespace)
		return object
	}
	damaged := func(namespace, id, ready string) client.Object {
		return in(namespace, parse[v1alpha1.Repository]("metadata: {name: main}, status: {id: "+id+", damageFoundBy: shop/h1, "+
			"conditions: [{type: Damaged, status: 'True', reason: Found}, {type: Ready, status: 'False', reason: "+ready+"}]}"))
	}
	blocked := func(namespace string) client.Object {
		return in(namespace, schedule(database, "", condition("Ready", "False", "RepositoryNotReady")))
	}
	policy := func(second string) client.Object {
		return in("", parse[v1alpha1.BackupPolicy]("metadata: {name: main}, status: {"+condition("Ready", "False", "Damaged")+
			", unprotected: [{namespace: blog, reason: Damaged}, {namespace: shop, reason: "+second+"}]}"))
	}
	check := run(1, "failed", "name: check, blueprint: own, repository: main", "state: failed").(*v1alpha1.ActionSet)
	check.Status.Error.Reason = "Damaged"
	problems := func(seen overview.Overview) (names []string) {
		for _, p := range seen.Problems {
			names = append(names, p.Namespace+":"+p.Object())
		}
		return slices.Sorted(slices.Values(names))
	}

	seen := build(t, damaged("blog", "a", "Damaged"), damaged("shop", "a", "Damaged"), blocked("blog"), blocked("shop"), policy("Damaged"), check)
	testkit.Equal(t, problems(seen), []string{"shop:repository/main"})
	testkit.Equal(t, seen.Problems[0].Affects, []string{"blog:repository/main", "blog:schedule/s", "schedule/s", "backuppolicy/main", "actionset/h1"})
	testkit.Equal(t, []string{seen.Applications[0].Severity, seen.Applications[1].Severity}, []string{overview.Error, overview.Error})

	t.Log("another repository's damage, and a failure with another cause, are problems of their own")
	seen = build(t, damaged("blog", "b", "Damaged"), damaged("shop", "a", "Damaged"), damaged("wiki", "a", "WrongPassword"), blocked("wiki"),
		policy("Forbidden"), bad(2, database))
	testkit.Equal(t, problems(seen), []string{
		":backuppolicy/main", "blog:repository/main", "shop:actionset/h2", "shop:repository/main", "wiki:repository/main", "wiki:schedule/s",
	})
}
