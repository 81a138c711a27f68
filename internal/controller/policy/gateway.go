package policy

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	"path"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/keyutil"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/gateway"
	"belay.dev/belay/internal/reconcile/rules"
)

const (
	gatewayReplicas = 2
	// gatewayPatience is how long a gateway may have no pod before that is a failure.
	gatewayPatience = 2 * time.Minute
	// certificateLife spares a renewal. Only this gateway's tenants trust the certificate, and deleting its Secret replaces it.
	certificateLife = 50 * 365 * 24 * time.Hour
)

var configKey = path.Base(gateway.ConfigFile)

func (f *facts) seed() gateway.Seed { return gateway.Seed(f.secret.Data[gateway.SeedKey]) }

func (f *facts) hasGateway() bool { return f.refusal == nil && f.seed() != "" && f.owns(&f.secret) }

// config returns the gateway's configuration, for the data of its Secret.
func (f *facts) config(data map[string][]byte) []byte {
	config, _ := json.Marshal(gateway.Config{ // it has only text and times
		Store: *f.store, Seed: gateway.Seed(data[gateway.SeedKey]), Certificate: string(data[corev1.TLSCertKey]), Key: string(data[corev1.TLSPrivateKeyKey]),
	})
	return config
}

func (f *facts) secretOutdated() bool {
	return !sameMeta(&f.secret, &corev1.Secret{ObjectMeta: f.secretMeta(f.home, f.gatewayName())}) ||
		!bytes.Equal(f.secret.Data[configKey], f.config(f.secret.Data))
}

func (c *controller) writeGatewaySecret(ctx context.Context, f *facts) (_ rules.Outcome, err error) {
	data := maps.Clone(f.secret.Data)
	if f.seed() == "" {
		data = map[string][]byte{gateway.SeedKey: []byte(rand.Text() + rand.Text())}
		if data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], err = newCertificate(f.gatewayHost(), f.now); err != nil {
			return rules.Outcome{}, err
		}
	}
	data[configKey] = f.config(data)
	secret := &corev1.Secret{ObjectMeta: f.secretMeta(f.home, f.gatewayName())}
	return f.written(write(ctx, c.As(c.home()), secret, func(into *corev1.Secret) { into.Data = data }))
}

func newCertificate(host string, now time.Time) (certificate, key []byte, _ error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		DNSNames: []string{host}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(certificateLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	template.Subject.CommonName = "Belay's gateway"
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private)
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), key, errors.Join(signErr, err)
}

func (f *facts) gatewaySelector() map[string]string {
	return map[string]string{"app.kubernetes.io/name": "belay-gateway", v1alpha1.LabelBackupPolicy: f.policy.Name}
}

func (c *controller) gatewayDeployment(f *facts) (*appsv1.Deployment, error) {
	const volume = "config"
	health := &corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS, Port: intstr.FromInt32(gateway.Port), Path: gateway.HealthPath}
	template, err := c.pods.Service(gateway.Command, corev1.Container{
		Ports:          []corev1.ContainerPort{{Name: "https", ContainerPort: gateway.Port}},
		VolumeMounts:   []corev1.VolumeMount{{Name: volume, MountPath: path.Dir(gateway.ConfigFile), ReadOnly: true}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: health}, PeriodSeconds: 2, TimeoutSeconds: 5},
	})
	selector := &metav1.LabelSelector{MatchLabels: f.gatewaySelector()}
	template.Labels = merged(template.Labels, selector.MatchLabels)
	template.Annotations = merged(template.Annotations, map[string]string{annotationDigest: digestOf(f.secret.Data[configKey])})
	template.Spec.ServiceAccountName = v1alpha1.DefaultAccount
	template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
		SecretName: f.gatewayName(), Items: []corev1.KeyToPath{{Key: configKey, Path: configKey}},
	}}})
	template.Spec.TopologySpreadConstraints = append(template.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector,
	})
	deployment := &appsv1.Deployment{ObjectMeta: f.meta(f.home, f.gatewayName()), Spec: appsv1.DeploymentSpec{Selector: selector, Template: template}}
	deployment.Annotations = map[string]string{annotationDigest: digestOf(template)}
	return deployment, err
}

func (f *facts) gatewayOutdated() bool {
	return f.service.Name == "" || !sameMeta(&f.deployment, f.wantedDeployment)
}

// writeGateway leaves the number of replicas to an administrator, once it has set that.
func (c *controller) writeGateway(ctx context.Context, f *facts) (rules.Outcome, error) {
	api, want := c.As(c.home()), f.wantedDeployment
	serviceErr := write(ctx, api, &corev1.Service{ObjectMeta: f.meta(f.home, f.gatewayName())}, func(into *corev1.Service) {
		into.Spec.Selector = f.gatewaySelector()
		into.Spec.Ports = []corev1.ServicePort{{Name: "https", Protocol: corev1.ProtocolTCP, Port: 443, TargetPort: intstr.FromInt32(gateway.Port)}}
	})
	return f.written(errors.Join(serviceErr, write(ctx, api, want, func(into *appsv1.Deployment) {
		into.Spec.Selector, into.Spec.Template = want.Spec.Selector, want.Spec.Template
		if into.Spec.Replicas == nil {
			into.Spec.Replicas = new(int32(gatewayReplicas))
		}
	})))
}

// gatewayUp reports whether a pod is available, and none is left that has an earlier configuration.
func (f *facts) gatewayUp() bool {
	status := &f.deployment.Status
	return status.ObservedGeneration == f.deployment.Generation && status.AvailableReplicas > 0 && status.UpdatedReplicas == status.Replicas
}

func (f *facts) gatewayLate() bool {
	since := f.deployment.CreationTimestamp.Time
	for _, condition := range f.deployment.Status.Conditions {
		since = rules.Later(since, condition.LastUpdateTime.Time)
	}
	return f.deployment.Name != "" && !f.gatewayUp() && f.now.Sub(since) > gatewayPatience
}
