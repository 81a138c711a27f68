package objects

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/internal/kube/values"
)

// routingGroups are the API groups whose objects take the traffic for host names.
var routingGroups = []string{"networking.k8s.io", "gateway.networking.k8s.io", "route.openshift.io"}

// changeHosts moves the host names of an object to a domain that never resolves, and drops the addresses that it claims.
// It reports whether there were any.
func (c *copier) changeHosts(o object) bool {
	if kindOf(o) != kindService && !slices.Contains(routingGroups, o.GroupVersionKind().Group) {
		return false
	}
	before := o.DeepCopy()
	dropAnnotations(o, "external-dns.alpha.kubernetes.io/", "nginx.ingress.kubernetes.io/server-alias", "metallb.io/loadBalancerIPs",
		"metallb.universe.tf/loadBalancerIPs")
	for _, field := range []string{"loadBalancerIP", "externalIPs", "addresses"} {
		unstructured.RemoveNestedField(o.Object, "spec", field)
	}
	eachField(o.Object["spec"], func(parent values.Tree, field string) {
		if slices.Contains([]string{"host", "hosts", "hostname", "hostnames"}, field) {
			parent[field] = c.unresolvable(parent[field])
		}
	})
	c.closeCatchAll(o)
	return !reflect.DeepEqual(before, o)
}

// unresolvable changes a host name, or each in a list. The domain invalid is reserved by RFC 2606.
func (c *copier) unresolvable(node any) any {
	switch node := node.(type) {
	case []any:
		for i := range node {
			node[i] = c.unresolvable(node[i])
		}
	case string:
		return strings.TrimPrefix(node+"."+c.to+".invalid", ".")
	}
	return node
}

// closeCatchAll gives a host name to a route that has none, and so would take the traffic for any host.
func (c *copier) closeCatchAll(o object) {
	spec, _ := o.Object["spec"].(values.Tree)
	switch o.GetKind() {
	case "Ingress":
		rules, _ := spec["rules"].([]any)
		if backend := spec["defaultBackend"]; backend != nil {
			paths := []any{values.Tree{"path": "/", "pathType": "Prefix", "backend": backend}}
			rules = append(rules, values.Tree{"http": values.Tree{"paths": paths}})
			spec["rules"] = rules
			delete(spec, "defaultBackend")
		}
		for _, rule := range rules {
			if fields, isMap := rule.(values.Tree); isMap && fields["host"] == nil {
				fields["host"] = c.unresolvable("")
			}
		}
	case "HTTPRoute", "GRPCRoute", "TLSRoute":
		if spec != nil && spec["hostnames"] == nil {
			spec["hostnames"] = []any{c.unresolvable("")}
		}
	}
}
