//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/browser"
	"belay.dev/belay/internal/testkit/cluster"
)

// openEntry clicks a name in the listing of a backup's directory.
func openEntry(b *browser.Browser, name string) {
	b.Helper()
	b.Click(`#entries [formaction*="%2F` + name + `&"]`)
}

func TestDashboardLeadsToARestore(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Sh("web-0", "mkdir /data/site; echo page >/data/site/file")
	id := u.JSON("backup", "statefulset/web", "-r", "main").OK().Action().Backup.ID
	dashboard, b := u.StartBelay("dashboard", "--port", "0", "-A").AwaitDashboard(), browser.Open(t)
	b.Visit(dashboard.URL)
	b.Follow(`[id="application ` + u.Namespace + ` statefulset/web"] th a`)
	b.Follow(`tbody a[href*="/main/` + id + `"]`)
	testkit.Contains(t, b.TextOf("#heading"), "statefulset/web", id, "Good")

	b.Click("#files .button")
	b.WantReadable("lab-files")
	openEntry(b, "site")
	openEntry(b, "file")
	testkit.Equal(t, b.TypeIn(u.Machine, ".command").OK().Out, "page\n")
	testkit.Eventually(t, "only the backup's ActionSet is left", func() bool {
		return strings.Count(u.Kubectl("get", "actionsets", "-o", "name").OK().Out, "\n") == 1
	})

	b.Follow("#heading a")
	for _, restore := range []func(){
		func() { b.TypeIn(u.Machine, "#way-over .command").OK() },
		func() {
			u.Apply(b.TextOf("#way-over .yaml"))
			u.Kubectl("wait", "restores", "--all", "--for=condition=Succeeded", "--timeout=3m").OK()
		},
	} {
		u.Sh("web-0", "echo spoilt >/data/site/file")
		restore()
		u.AwaitReady("web-0")
		testkit.Equal(t, u.Sh("web-0", "cat /data/site/file"), "page\n")
	}
	b.WantQuiet()
}

func TestDashboardBrowsesWithItsUsersRights(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Kubectl("create", "configmap", "settings", "--from-literal=colour=red").OK()
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	id := backups(u, "--source", "namespace/"+u.Namespace)[0].ID
	grant := func(roles ...string) {
		for _, role := range roles {
			u.Kubectl("create", "rolebinding", "user-"+role, "--clusterrole", role, "--user", u.Namespace).OK()
		}
	}
	config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	testkit.Must(t, err)
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Impersonate = u.Namespace
	testkit.Must(t, clientcmd.WriteToFile(*config, u.Path("kubeconfig")))

	grant("view", "belay-viewer")
	dashboard, b := u.StartBelay("dashboard", "--port", "0", "--kubeconfig", u.Path("kubeconfig")).AwaitDashboard(), browser.Open(t)
	b.Visit(dashboard.At("/backups/" + u.Namespace + "/main/" + id))
	testkit.Contains(t, b.TextOf("#refusal"), "create ActionSets", "exec into pods", "edit", "belay-editor")
	testkit.Equal(t, b.Text("document.querySelectorAll('#files button').length"), "0")

	grant("edit", "belay-editor")
	b.Click("#files .button")
	openEntry(b, "ConfigMap")
	openEntry(b, "settings")
	b.TypeIn(u.Machine, ".command").OK("colour: red")
}
