package cluster

import (
	"cmp"
	"fmt"
	"strings"
)

// App is a StatefulSet with one claim, which its container app has at /data.
type App struct {
	Name string
	// User 0 leaves the choice to the image.
	User int
	// Container, Pod and Annotations are more fields, in YAML's flow style. Sidecar is a whole container.
	Container, Pod, Annotations, Sidecar string
	// Class is the claim's storage class, if not the default one, and Size its size, if not 5Gi.
	Class, Size string
}

// Hardened is a container's part of the restricted level.
const Hardened = "securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}"

// Idle is a container's fields for a shell image that does nothing.
const Idle = `image: $SHELL_IMAGE, command: [sh, -c, 'trap exit TERM; sleep 100000 & wait']`

// Deploy applies the apps, and waits for their first pods.
func (u *Tenant) Deploy(apps ...App) {
	u.T.Helper()
	for _, app := range apps {
		pod, hardened := []string{"terminationGracePeriodSeconds: 2"}, ""
		if app.User != 0 {
			hardened = ", " + Hardened
			group := ""
			if app.Class != "" { // a new disk belongs to root
				group = fmt.Sprintf("fsGroup: %d, fsGroupChangePolicy: OnRootMismatch", app.User)
			}
			pod = append(pod, fmt.Sprintf(
				"securityContext: {runAsUser: %d, runAsGroup: %[1]d, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}, %s}", app.User, group))
		}
		u.Apply(fmt.Sprintf(`apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: 1
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}, annotations: {%[2]s}}
    spec: {containers: [%[3]s {name: app, volumeMounts: [{name: data, mountPath: /data}, {name: secret, mountPath: /run/secret}], %[4]s}],
      volumes: [{name: secret, secret: {secretName: app}}], %[5]s}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: %[6]s, resources: {requests: {storage: %[7]s}}}
`, app.Name, app.Annotations, app.Sidecar, cmp.Or(app.Container, Idle)+hardened, strings.Join(append(pod, app.Pod), ", "),
			cmp.Or(app.Class, "null"), cmp.Or(app.Size, "5Gi")))
	}
	for _, app := range apps {
		u.AwaitReady(app.Name + "-0")
	}
}
