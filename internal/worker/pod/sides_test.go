package pod

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

func TestOverridesReachSidesAsInKanister(t *testing.T) {
	for patch, want := range map[string]map[string]string{
		"{hostname: h}": {},
		"{containers: [{name: container, workingDir: /all}]}":                                    {"init": "/all", "background": "/all", containerName: "/all"},
		"{containers: [{name: output, workingDir: /o}, {name: background, workingDir: /b}]}":     {"background": "/b", containerName: "/o"},
		"{containers: [{name: output, workingDir: /o}, {name: container, workingDir: /all}]}":    {"init": "/all", "background": "/all", containerName: "/o"},
		"{initContainers: [{name: init, workingDir: /i}], containers: [{name: container}]}":      {"init": "/i"},
		"{containers: [{name: background, command: [other]}, {name: output, command: [other]}]}": {},
	} {
		data, err := yaml.YAMLToJSON([]byte(patch))
		if err != nil {
			t.Fatal(err)
		}
		pod, err := (&Runner{Image: "belay"}).build(worker.ID{Owner: worker.Owner{Namespace: "shop", Name: "run", UID: "0123456789abcdef"}}, &worker.Spec{
			Job: protocol.Job{Deadline: time.Now(), Sides: []protocol.Side{{Name: "init", First: true}, {Name: "background"}}},
			Pod: worker.Pod{Image: "tools", SharedPath: "/tmp", SideImages: map[string]string{"init": "a", "background": "b"}, Overrides: []json.RawMessage{data}},
		})
		if err != nil {
			t.Fatalf("%s: %v", patch, err)
		}
		all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
		if len(all) != 4 || all[0].Name != injectorName {
			t.Fatalf("%s: the containers are %+v", patch, all)
		}
		for _, c := range all[1:] {
			if c.WorkingDir != want[c.Name] || c.Image == "" || c.Command[0] != protocol.PodTools+"/belay-agent" {
				t.Errorf("%s: %s has the folder %q, the image %q and the command %q", patch, c.Name, c.WorkingDir, c.Image, c.Command)
			}
		}
	}
}
