package migrate

import (
	"cmp"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func key(name, secret, key string) string {
	return "{name: " + name + ", secretKeyRef: {name: " + secret + ", key: " + key + "}}, "
}

func TestBackends(t *testing.T) {
	phrase := key("password", "vault", "phrase")
	aws := key("AWS_ACCESS_KEY_ID", "store", "id") + key("AWS_SECRET_ACCESS_KEY", "store", "secret")
	const s3, pvc = "s3: {endpoint: 'https://h/', bucket: b/sub, " + s3Keys + "}", "volumes: [{name: v, persistentVolumeClaim: {claimName: nas}}]"
	for name, c := range map[string]struct {
		backend, more, want string
		notes               []string
	}{
		"s3": {backend: s3, want: "url: 's3:https://h/b/sub', keysFrom: [" + aws + phrase + "]"},
		"azure": {
			backend: "azure: {container: c, accountNameSecretRef: {name: az, key: user}, accountKeySecretRef: {name: az, key: k}}",
			want:    "url: 'azure:c:/', keysFrom: [" + key("AZURE_ACCOUNT_KEY", "az", "k") + key("AZURE_ACCOUNT_NAME", "az", "user") + phrase + "]",
		},
		"b2": {
			backend: "b2: {bucket: b, path: p/q, accountIDSecretRef: {name: b2, key: i}, accountKeySecretRef: {name: b2, key: k}}",
			want:    "url: 'b2:b:p/q', keysFrom: [" + key("B2_ACCOUNT_ID", "b2", "i") + key("B2_ACCOUNT_KEY", "b2", "k") + phrase + "]",
		},
		"gcs": {
			backend: "gcs: {bucket: b, projectIDSecretRef: {name: g, key: p}, accessTokenSecretRef: {name: g, key: t}}",
			want:    "url: 'gs:b:/', keysFrom: [" + key("GOOGLE_ACCESS_TOKEN", "g", "t") + key("GOOGLE_PROJECT_ID", "g", "p") + phrase + "]",
		},
		"rest": {
			backend: "rest: {url: 'https://h:8000/r', userSecretRef: {name: r, key: u}, passwordSecretReg: {name: r, key: p}}",
			want:    "url: 'rest:https://h:8000/r', keysFrom: [" + key("RESTIC_REST_PASSWORD", "r", "p") + key("RESTIC_REST_USERNAME", "r", "u") + phrase + "]",
		},
		"swift": {
			backend: "swift: {container: c, path: /p}, envFrom: [{secretRef: {name: os}}, {prefix: OS_, configMapRef: {name: cloud, optional: true}}]",
			want:    "url: 'swift:c:/p', envFrom: [{secretRef: {name: os}}, {prefix: OS_, configMapRef: {name: cloud, optional: true}}], keysFrom: [" + phrase + "]",
			notes:   []string{"envFrom[0]: only", "envFrom[1]: only"},
		},
		"local, on a claim": {
			backend: "local: {mountPath: /mnt/r/shop/}, volumeMounts: [{name: v, mountPath: /mnt/r/, subPath: restic}]", more: pvc,
			want: "url: 'claim:nas/restic/shop', keysFrom: [" + phrase + "]", notes: []string{"65532"},
		},
		"local, beside a claim": {
			backend: "local: {mountPath: /mnt/r2}, volumeMounts: [{name: v, mountPath: /mnt/r}]", more: pvc,
			want:  "url: /mnt/r2, keysFrom: [" + phrase + "]",
			notes: []string{"mountPath:*claim:NAME", "volumeMounts[v].name: " + notCarried, "spec.volumes[v]: " + notCarried, "volumeMounts[v].mountPath: " + notCarried},
		},
		"several": {
			backend: s3 + ", gcs: {bucket: b}", want: "url: 'gs:b:/', keysFrom: [" + phrase + "]",
			notes: []string{"backend.s3: " + notCarried + "*gcs", "GOOGLE_ACCESS_TOKEN"},
		},
		"certificates": {
			backend: s3 + ", tlsOptions: {caCert: /ca/root, clientCert: /me/tls.crt, clientKey: /me/tls.key}, volumeMounts: [{name: ca, mountPath: /ca/root, subPath: bundle}, {name: me, mountPath: /me, readOnly: true}]",
			more:    "volumes: [{name: ca, configMap: {name: trust}}, {name: me, secret: {secretName: me}}]",
			want: "url: 's3:https://h/b/sub', keysFrom: [" + aws + "{name: ca.crt, configMapKeyRef: {name: trust, key: bundle}}, " + phrase +
				key("tls.crt", "me", "tls.crt") + key("tls.key", "me", "tls.key") + "]",
		},
		"a CA that is not mounted": {
			backend: s3 + ", tlsOptions: {caCert: /ca}", want: "url: 's3:https://h/b/sub', keysFrom: [" + aws + phrase + "]", notes: []string{"caCert: " + notCarried},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := convert(t, object("Check", "c", "backend: {"+password+", "+c.backend+"}", c.more), Options{})
			repository := all[*v1alpha1.Repository](result)[0]
			wantYAML(t, repository.Spec, "{"+c.want+"}")
			testkit.Equal(t, all[*v1alpha1.ActionSet](result)[0].Spec.Actions[0].Repository, repository.Name)
			wantNotes(t, result, c.notes...)
		})
	}
}

func TestWhatTheOperatorSupplied(t *testing.T) {
	result := convert(t, object("Check", "c", "backend: {s3: {endpoint: h, bucket: b}}"), Options{})
	wantYAML(t, all[*v1alpha1.Repository](result)[0].Spec, "{url: 's3:h/b', secretRef: {name: k8up-global}}")
	wantNotes(t, result, "Secret k8up-global", "AWS_ACCESS_KEY_ID*AWS_SECRET_ACCESS_KEY")

	result = convert(t, object("Check", "c"), Options{Repository: "main"})
	wantYAML(t, all[*v1alpha1.ActionSet](result)[0].Spec, "{actions: [{name: check, blueprint: belay-maintenance, repository: main}]}")
	testkit.Equal(t, names(result), []string{"ActionSet/c"})
}

func TestOneRepositoryForOneBackend(t *testing.T) {
	respelt := strings.Replace(backend, "example.com", "EXAMPLE.com:443/", 1)
	elsewhere := strings.Replace(object("Check", "a", backend), "shop", "blog", 1)
	result := convert(t, object("Backup", "a", backend)+object("Check", "b", respelt)+elsewhere, Options{})
	repositories := all[*v1alpha1.Repository](result)
	testkit.Equal(t, len(repositories), 2)
	testkit.Equal(t, []string{repositories[0].Namespace, repositories[1].Namespace}, []string{"blog", "shop"})

	// A later import of another backend must not take this one's name.
	other := convert(t, object("Check", "a", strings.Replace(backend, "s3.example", "s4.example", 1)), Options{})
	if name := other.Objects[0].GetName(); name == repositories[1].Name {
		t.Errorf("two backends are named %s", name)
	}
}

func TestWhatAPodConfigGaveRestic(t *testing.T) {
	const tls = "volumeMounts: [{name: tls, mountPath: /tls}], env: [{name: CA_CERT_FILE, value: /tls/ca}, {name: CLIENT_CERT_FILE, value: /tls/crt}, {name: CLIENT_KEY_FILE, value: /tls/key}]"
	for name, c := range map[string]struct {
		pod, want string
		notes     []string
	}{
		"certificates": {
			"volumes: [{name: tls, secret: {secretName: me}}], containers: [{name: c, " + tls + "}]",
			"keysFrom: [" + key("ca.crt", "me", "ca") + key("password", "vault", "phrase") + key("tls.crt", "me", "crt") + key("tls.key", "me", "key") + "]", nil,
		},
		"a CA that is not mounted": {pod: "containers: [{name: c, env: [{name: CA_CERT_FILE, value: /ca}]}]", notes: []string{"ca.crt*keysFrom"}},
		"options": {
			"containers: [{name: c, env: [{name: RESTIC_OPTIONS, value: 's3.region=north,s3.bucket-lookup=dns'}]}]",
			"options: {s3.region: north, s3.bucket-lookup: dns}, keysFrom: [" + key("password", "vault", "phrase") + "]", nil,
		},
		"options from elsewhere": {
			pod: "containers: [{name: c, env: [{name: RESTIC_OPTIONS, valueFrom: {configMapKeyRef: {name: m, key: k}}}]}]", notes: []string{"RESTIC_OPTIONS*Repository*options"},
		},
		"a cloud identity": {pod: "serviceAccountName: cloud", notes: []string{"Repository*serviceAccountName"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := convert(t, object("Check", "c", "podConfigRef: {name: p}, backend: {"+password+", s3: {endpoint: h, bucket: b}}")+
				object("PodConfig", "p", "template: {spec: {"+c.pod+"}}"), Options{})
			wantYAML(t, all[*v1alpha1.Repository](result)[0].Spec, "{url: 's3:h/b', "+cmp.Or(c.want, "keysFrom: ["+key("password", "vault", "phrase")+"]")+"}")
			wantNotes(t, result, append(c.notes, "AWS_*keysFrom")...)
		})
	}
}

func TestVariablesBesideTheGlobalBackendAreReported(t *testing.T) {
	result := convert(t, object("Check", "c", "podConfigRef: {name: p}")+object("PodConfig", "p",
		"template: {spec: {containers: [{name: c, envFrom: [{secretRef: {name: s}}], env: [{name: AWS_REGION, value: north}, {name: HTTPS_PROXY, value: p}]}]}}"), Options{Repository: "main"})
	wantYAML(t, all[*v1alpha1.ActionSet](result)[0].Spec.Actions[0].PodOverride, "{containers: [{name: container, resources: {}, env: [{name: HTTPS_PROXY, value: p}]}]}")
	wantNotes(t, result, "envFrom: "+notCarried, "env[AWS_REGION]: "+notCarried)
}
