package access

import (
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

// stored holds the data of objects, by name.
type stored struct {
	client.Reader
	secrets    map[string]map[string]string
	configMaps map[string]map[string]string
}

func (s stored) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	data := s.configMaps[key.Name]
	switch object := object.(type) {
	case *corev1.ConfigMap:
		object.Data = data
	case *corev1.Secret:
		data, object.Data = s.secrets[key.Name], map[string][]byte{}
		for name, value := range data {
			object.Data[name] = []byte(value)
		}
	}
	if data == nil {
		return apierrors.NewNotFound(corev1.Resource("objects"), key.Name)
	}
	object.SetResourceVersion(data["version"])
	return nil
}

func world() stored {
	return stored{
		secrets: map[string]map[string]string{
			"own":   {"password": "own\n", "OS_USERNAME": "own"},
			"vault": {"phrase": "exact\n", "user": "me\n", "crt": "CERT\n", "key": "KEY\n"},
			"env":   {"RESTIC_PASSWORD": "env", "OS_USERNAME": "env", "password": "an application's", "LD_PRELOAD": "x"},
		},
		configMaps: map[string]map[string]string{"cloud": {"AUTH_URL": "u", "bundle": "CA\n"}},
	}
}

func repositoryOf(t *testing.T, spec string) *v1alpha1.Repository {
	t.Helper()
	repository := &v1alpha1.Repository{}
	testkit.Must(t, yaml.UnmarshalStrict([]byte("{metadata: {name: r}, spec: {url: 'swift:c:/', "+spec+"}}"), repository))
	return repository
}

const phrase = "{name: password, secretKeyRef: {name: vault, key: phrase}}"

func TestSourcesLieOverOneAnother(t *testing.T) {
	type env = map[string]string
	for spec, want := range map[string]restic.Repository{
		"secretRef: {name: own}": {Password: "own", Env: env{"OS_USERNAME": "own"}},
		"secretRef: {name: own}, envFrom: [{secretRef: {name: env}}]": {Password: "env", Env: env{"OS_USERNAME": "env"}},

		"envFrom: [{secretRef: {name: env}}, {prefix: OS_A, configMapRef: {name: gone, optional: true}}], keysFrom: [" + phrase + ", {name: OS_USERNAME, secretKeyRef: {name: vault, key: user}}]": {
			Password: "exact\n", Env: env{"OS_USERNAME": "me"},
		},
		"envFrom: [{prefix: OS_, configMapRef: {name: cloud}}], keysFrom: [" + phrase + ", {name: X, secretKeyRef: {name: vault, key: gone, optional: true}}]": {
			Password: "exact\n", Env: env{"OS_AUTH_URL": "u", "OS_bundle": "CA"},
		},
		"keysFrom: [" + phrase + ", {name: ca.crt, configMapKeyRef: {name: cloud, key: bundle}}, {name: tls.crt, secretKeyRef: {name: vault, key: crt}}, {name: tls.key, secretKeyRef: {name: vault, key: key}}]": {
			Password: "exact\n", CA: "CA\n", Env: env{"RESTIC_TLS_CLIENT_CERT": "CERT\nKEY"},
		},
	} {
		want.URL = "swift:c:/"
		got, err := Load(t.Context(), world(), repositoryOf(t, spec), false)
		testkit.Must(t, err)
		testkit.Equal(t, got, want)

		// As when a restore lends it to another namespace.
		copied := stored{secrets: map[string]map[string]string{"copy": {}}}
		for name, value := range SecretData(got) {
			copied.secrets["copy"][name] = string(value)
		}
		got, err = Load(t.Context(), copied, &v1alpha1.Repository{Spec: Spec(got, "copy", "")}, false)
		testkit.Must(t, err)
		testkit.Equal(t, got, want)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	for _, c := range []struct {
		spec   string
		reason errs.Reason
		want   string
	}{
		{"secretRef: {name: gone}", errs.NotFound, `Secret "gone"`},
		{"envFrom: [{configMapRef: {name: env}}]", errs.NotFound, `ConfigMap "env"`},
		{"envFrom: [{secretRef: {name: own}}]", errs.MissingKey, "RESTIC_PASSWORD"},
		{"keysFrom: [" + strings.Replace(phrase, "vault", "gone", 1) + "]", errs.NotFound, "key phrase"},
		{"keysFrom: [" + strings.Replace(phrase, "phrase", "frase", 1) + "]", errs.MissingKey, `"phrase"`},
	} {
		if _, err := Load(t.Context(), world(), repositoryOf(t, c.spec), false); !errs.Is(err, c.reason) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.spec, err, c.want)
		}
	}
}

func TestVersionsFollowEverySource(t *testing.T) {
	objects, repository := world(), repositoryOf(t, "secretRef: {name: own}, envFrom: [{configMapRef: {name: cloud}}], keysFrom: ["+phrase+"]")
	seen := map[string]bool{}
	for _, data := range []map[string]string{{}, objects.secrets["own"], objects.configMaps["cloud"], objects.secrets["vault"], objects.secrets["env"]} {
		data["version"] = "1"
		versions, err := Versions(t.Context(), objects, repository)
		testkit.Must(t, err)
		seen[versions] = true
	}
	testkit.Equal(t, len(seen), 4)
	testkit.Equal(t, []bool{ReadsSecret(repository, "vault"), ReadsSecret(repository, "cloud")}, []bool{true, false})
}

func TestAClientCertificateNeedsACluster(t *testing.T) {
	spec := &repositoryOf(t, "keysFrom: [{name: tls.crt}]").Spec
	testkit.Equal(t, []bool{CheckKeys(spec, true) == nil, CheckKeys(spec, false) == nil}, []bool{true, false})
}
