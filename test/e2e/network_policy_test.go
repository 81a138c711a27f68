//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// serve starts a pod with a web server and a Service on a node. The pod first runs a script.
func serve(u *cluster.Tenant, name, node, script string) {
	u.T.Helper()
	u.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {pod: %[1]s}}, spec: {nodeName: %[2]s,
  terminationGracePeriodSeconds: 0, containers: [{name: app, image: $SHELL_IMAGE, ports: [{name: web, containerPort: 8080}],
  command: [sh, -c, %[3]s]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {selector: {pod: %[1]s}, ports: [{port: 8080}]}}`,
		name, node, quoted(script+"; exec httpd -f -p 8080 -h /tmp")))
}

// connects is a line of script that prints a name if a connection to an address opens.
func connects(name, address string) string {
	return fmt.Sprintf("(nc -w 1 %s -e true 2>/dev/null && echo %s) &", strings.Replace(address, ":", " ", 1), name)
}

func TestNetworkPolicyCutsANamespaceOff(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	outside := cluster.NewTenant(t, cluster.Baseline)
	nodes := strings.Fields(u.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}").OK().Out)
	if nodes[0] != "node-1" {
		t.Skip("this tests the lab")
	}
	pods := map[string]*cluster.Tenant{"in1": u, "in2": u, "out1": outside, "out2": outside}
	for name, owner := range pods {
		serve(owner, name, "node-"+name[len(name)-1:], "true")
	}
	store := connects("store", strings.TrimPrefix(cluster.S3.Endpoint(), "http://"))
	probes := store + "(timeout 1 nslookup -type=a kubernetes.default.svc.cluster.local >/dev/null && echo dns) &"
	for name, owner := range pods {
		owner.AwaitReady(name)
		probes += connects(name, owner.Kubectl("get", "service", name, "-o", "jsonpath={.spec.clusterIP}:8080").OK().Out)
	}
	awaitReach := func(want string, from ...string) {
		t.Helper()
		for _, name := range from {
			testkit.Eventually(t, name+" reaches only "+want, func() bool {
				return strings.Join(strings.Fields(pods[name].Sh(name, "("+probes+" wait) | sort")), " ") == want
			})
		}
	}
	policy := func(name, spec string) {
		u.Apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: " + name + "}, spec: {" + spec + "}}")
	}
	const everything = "dns in1 in2 out1 out2 store"
	awaitReach(everything, "in1", "in2", "out1", "out2")

	policy("isolate", "podSelector: {}, ingress: [{from: [{podSelector: {}}]}], egress: [{to: [{podSelector: {}}]}]")
	began := time.Now()
	awaitReach("in1 in2", "in2")
	t.Log("cut off after at most", time.Since(began))
	awaitReach("in1 in2", "in1")
	awaitReach("dns out1 out2 store", "out1", "out2")

	// A new pod is cut off from its first instruction.
	for _, node := range nodes {
		serve(u, "new-"+node, node, "("+store+" wait) >/tmp/part; mv /tmp/part /tmp/reached")
		u.AwaitReady("new-" + node)
		testkit.Equal(t, u.Sh("new-"+node, "until [ -e /tmp/reached ]; do sleep 0.1; done; cat /tmp/reached"), "")
	}

	named := func(namespace string) string {
		return "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + namespace + "}}"
	}
	policy("dns", "podSelector: {}, policyTypes: [Egress], egress: [{to: [{"+named("kube-system")+"}]}]")
	awaitReach("dns in1 in2", "in1", "in2")
	policy("guest", "podSelector: {matchLabels: {pod: in1}}, ingress: [{ports: [{port: web}], from: [{"+named(outside.Namespace)+
		", podSelector: {matchExpressions: [{key: pod, operator: NotIn, values: [out1]}]}}]}]")
	awaitReach("dns in1 out1 out2 store", "out2")
	awaitReach("dns out1 out2 store", "out1")
	policy("world", "podSelector: {}, policyTypes: [Egress], egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: ["+cluster.Address+"/32]}}]}]")
	awaitReach("dns in1 in2 out1 out2", "in1", "in2")

	u.Kubectl("annotate", "namespace", u.Namespace, "kube-lab/policies=ignore").OK()
	awaitReach(everything, "in1", "in2", "out1", "out2")
}
