package apiserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/charts"
	"belay.dev/belay/internal/kube/scheme"
)

const (
	checksumAnnotation = "belay.dev/checksum"
	startTimeout       = 2 * time.Minute
	startPoll          = 10 * time.Millisecond
)

// prepare brings the stored CRDs up to this program's, and waits until they are served.
func prepare(ctx context.Context, config *rest.Config, generic *server.GenericAPIServer) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	c, err := client.New(config, client.Options{Scheme: scheme.Scheme(), Mapper: scheme.Mapper()})
	if err != nil {
		return err
	}
	raw, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	// Only an aggregator would list a CRD's group for clients older than aggregated discovery.
	version := metav1.GroupVersionForDiscovery{GroupVersion: v1alpha1.GroupVersion.String(), Version: v1alpha1.GroupVersion.Version}
	generic.DiscoveryGroupManager.AddGroup(metav1.APIGroup{
		Name: v1alpha1.GroupVersion.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version,
	})

	// Each try ends at once with a 503, which client-go would otherwise repeat a second later.
	serves := func(path string) error { return raw.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error() }
	var group errgroup.Group
	group.Go(func() error { return until(ctx, func() error { return serves("/healthz") }) })
	for _, kind := range scheme.Kinds {
		if kind.Group != v1alpha1.GroupVersion.Group || kind.ClusterScoped() {
			continue
		}
		group.Go(func() error {
			wanted, err := readCRD(kind.Plural)
			if err == nil {
				err = until(ctx, func() error { return install(ctx, c, wanted) })
			}
			if err != nil {
				return fmt.Errorf("installing the CRD of %s: %w", kind.Plural, err)
			}
			return until(ctx, func() error {
				return serves("/apis/" + version.GroupVersion + "/namespaces/-/" + wanted.Spec.Names.Plural)
			})
		})
	}
	return group.Wait()
}

func until(ctx context.Context, try func() error) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, startPoll, true, func(context.Context) (bool, error) {
		if last = try(); apierrors.IsInvalid(last) {
			return false, last
		}
		return last == nil, nil
	})
	if err != nil {
		return cmp.Or(last, err)
	}
	return nil
}

func readCRD(plural string) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd, err := charts.Definition(plural)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(crd.Spec)
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, checksumAnnotation, fmt.Sprintf("%x", sha256.Sum256(data)))
	return crd, err
}

// install takes one step toward an established, current CRD. It succeeds only when no step is left.
func install(ctx context.Context, c client.Client, wanted *apiextensionsv1.CustomResourceDefinition) error {
	stored := &apiextensionsv1.CustomResourceDefinition{}
	err := c.Get(ctx, client.ObjectKeyFromObject(wanted), stored)
	established := apihelpers.FindCRDCondition(stored, apiextensionsv1.Established)
	switch {
	case apierrors.IsNotFound(err):
		err = c.Create(ctx, wanted.DeepCopy())
	case err != nil:
	case stored.Annotations[checksumAnnotation] != wanted.Annotations[checksumAnnotation]:
		stored.Annotations, stored.Spec = wanted.Annotations, wanted.Spec
		err = c.Update(ctx, stored)
	case established == nil || established.Status != apiextensionsv1.ConditionTrue:
	case time.Since(established.LastTransitionTime.Time) < time.Minute:
		// Just after this time the server delays each create by 2 s, for the sake of peers that it does not have.
		established.LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
		err = c.Status().Update(ctx, stored)
	default:
		return nil
	}
	return cmp.Or(err, errors.New("it is not established yet"))
}
