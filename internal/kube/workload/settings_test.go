package workload

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"
)

func surroundings(t *testing.T, container string) *Surroundings {
	pod := &corev1.Pod{}
	err := yaml.UnmarshalStrict([]byte(`{spec: {containers: [{`+container+`}], volumes: [
  {name: whole, secret: {secretName: db}}, {name: config, configMap: {name: db}},
  {name: picked, projected: {sources: [{secret: {name: db, items: [{key: word, path: inner/pw}]}}]}}]}}`), pod)
	if err != nil {
		t.Fatal(err)
	}
	reader := fake.NewClientBuilder().WithObjects(
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: map[string][]byte{"word": []byte("hidden\n"), "PASSWORD": []byte("hidden")}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: map[string]string{"redis.conf": "# requirepass no\nrequirepass \"hidden\"\n"}},
	).Build()
	return &Surroundings{Reader: reader, Pod: pod, Container: &pod.Spec.Containers[0]}
}

func TestAPasswordIsFoundWhereverItIsPut(t *testing.T) {
	const word = "env: [{name: W, valueFrom: {secretKeyRef: {name: db, key: PASSWORD}}}], "
	for _, container := range []string{
		"env: [{name: DB_PASSWORD, value: hidden}]",
		"env: [{name: A, value: hid}, {name: DB_PASSWORD, value: $(A)den}]",
		"env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: PASSWORD}}}]",
		"envFrom: [{secretRef: {name: absent}}, {prefix: DB_, secretRef: {name: db}}]",
		"env: [{name: DB_PASSWORD_FILE, value: /run/s/word}], volumeMounts: [{name: whole, mountPath: /run/s/}]",
		"env: [{name: DB_PASSWORD_FILE, value: /pw}], volumeMounts: [{name: whole, mountPath: /pw, subPath: word}]",
		"env: [{name: DB_PASSWORD_FILE, value: /run/inner/pw}], volumeMounts: [{name: picked, mountPath: /run}]",
		word + "args: [--requirepass, $(W)]",
		word + `command: [sh, -c, 'exec redis-server --requirepass "${W}" --port 1']`,
		"env: [{name: REDIS_ARGS, value: --requirepass hidden}]",
		"volumeMounts: [{name: config, mountPath: /etc/redis}]",
	} {
		got, err := surroundings(t, container).Settings(t.Context(), []string{"DB_PASSWORD", "DB_USER"}, map[string]string{"requirepass": "DB_PASSWORD"})
		if diff := cmp.Diff(map[string]string{"DB_PASSWORD": "hidden"}, got); err != nil || diff != "" {
			t.Error(container, err, diff)
		}
	}
}

func TestSecretsAreThoseThatTheContainerGets(t *testing.T) {
	got, err := surroundings(t, "env: [{name: API_TOKEN, value: literal}, {name: COLOUR, value: blue}], volumeMounts: [{name: whole, mountPath: /s}, {name: config, mountPath: /c}]").Secrets(t.Context())
	if err != nil || !slices.Equal(got, []string{"hidden", "hidden\n", "literal"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
