package volume

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/testkit"
)

func TestMountWithTheDatabases(t *testing.T) {
	// A mount is written as VOLUME:PATH, and a volume is a PVC unless its name is "empty".
	for name, c := range map[string]struct{ pgdata, mounts, want string }{
		"the one PVC":                          {"", "data:/var/lib/postgresql empty:/dev/shm", "data"},
		"PGDATA chooses":                       {"/pg/data", "data:/pg/ dumps:/dumps", "data"},
		"two PVCs, and no PGDATA":              {"", "data:/pg dumps:/dumps", "data dumps"},
		"the WAL has a PVC of its own":         {"/pg", "data:/pg wal:/pg/pg_wal", "data"},
		"one database has a PVC of its own":    {"/pg", "data:/pg fast:/pg/base/16384", ""},
		"another volume hides the directory":   {"/pg/data", "data:/pg empty:/pg/data", ""},
		"PGDATA is on no PVC":                  {"/tmp/data", "data:/pg", ""},
		"PGDATA is made of another variable":   {"/pg/$(POD)", "data:/pg", "data"},
		"a directory's name only starts alike": {"/pg2", "data:/pg", ""},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "proxy"}, {Name: "db", Image: "postgres:18"}}}}
			server := &pod.Spec.Containers[1]
			server.Env = []corev1.EnvVar{{Name: "PGDATA", Value: c.pgdata}}
			for _, mount := range strings.Fields(c.mounts) {
				name, path, _ := strings.Cut(mount, ":")
				volume := corev1.Volume{Name: name}
				if name != "empty" {
					volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
				}
				pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
				server.VolumeMounts = append(server.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
			}
			var found []string
			for _, mount := range dataMounts(pod, "") {
				found = append(found, mount.PVC)
			}
			testkit.Equal(t, strings.Join(found, " "), c.want)
		})
	}
}
