package volume

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestHooksOfAPod(t *testing.T) {
	const pre, post = "pre.hook.backup.velero.io/", "post.hook.backup.velero.io/"
	for annotations, want := range map[string]string{
		`belay.dev/pre-hook: a, belay.dev/post-hook: b, belay.dev/hook-timeout: 5s`:    "side [sh -ec a] 5s false; side [sh -ec b] 5s false",
		`belay.dev/post-hook: b, belay.dev/hook-container: app, ` + pre + `command: x`: "app [sh -ec b] 30s false",
		pre + `command: ' ["a b", "c"]\n', ` + post + `command: /bin/thaw`:             "Invalid",
		pre + `command: "[\"a b\", \"c\"]\n", ` + post + `command: /bin/thaw`:          "app [a b c] 30s false; app [/bin/thaw] 30s false",
		pre + `command: a, ` + pre + `on-error: Continue, ` + pre + `container: side`:  "side [a] 30s true",
		`hook.backup.velero.io/command: a, hook.backup.velero.io/timeout: 3m`:          "app [a] 3m0s false",
		pre + `command: '[]'`:                          "Invalid",
		pre + `command: a, ` + pre + `timeout: '30'`:   "Invalid",
		pre + `command: a, ` + pre + `container: gone`: "NotFound",
	} {
		pod := parse(&corev1.Pod{}, "p", "{metadata: {annotations: {kubectl.kubernetes.io/default-container: side, "+annotations+"}}, spec: {containers: [{name: app}, {name: side}]}}")
		hooks, err := hooksOf(pod.(*corev1.Pod))
		if hooks.Post != nil {
			hooks.Pre = append(hooks.Pre, *hooks.Post)
		}
		var got []string
		for _, hook := range hooks.Pre {
			got = append(got, fmt.Sprint(hook.Target.Container, " ", hook.Command, " ", hook.Timeout, " ", hook.Optional))
		}
		if err != nil {
			got = []string{string(errs.From(err).Reason)}
		}
		testkit.Equal(t, annotations+": "+strings.Join(got, "; "), annotations+": "+want)
	}
}
