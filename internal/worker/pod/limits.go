package pod

import (
	"context"
	"maps"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	// The bounds of the limits that a worker gets if a quota demands some.
	leastLimits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("256Mi")}
	usualLimits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("2Gi")}
	// resticLimits leave room for a repository's index, and for restic's cache and a dump's scratch files. To exceed one ends the pod.
	resticLimits = corev1.ResourceList{
		corev1.ResourceMemory: usualLimits[corev1.ResourceMemory], corev1.ResourceEphemeralStorage: resource.MustParse("20Gi"),
	}
)

func listQuotas(ctx context.Context, api client.Reader, namespace string) []corev1.ResourceQuota {
	var quotas corev1.ResourceQuotaList
	_ = api.List(ctx, &quotas, client.InNamespace(namespace)) // without them, the limits are the usual ones
	return quotas.Items
}

// withinQuotas lowers a limit, which is in thousandths, to half of what each quota has left.
func withinQuotas(quotas []corev1.ResourceQuota, name corev1.ResourceName, limit int64) int64 {
	for _, quota := range quotas {
		if hard, limited := quota.Status.Hard["limits."+name]; limited {
			limit = min(limit, (hard.MilliValue()-milli(quota.Status.Used, "limits."+name))/2)
		}
	}
	return limit
}

func milli(list corev1.ResourceList, name corev1.ResourceName) int64 {
	return new(list[name]).MilliValue()
}

// quantity rounds thousandths up to whole bytes, for any resource but CPU.
func quantity(name corev1.ResourceName, thousandths int64) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(thousandths, resource.DecimalSI)
	}
	return *resource.NewQuantity((thousandths+999)/1000, resource.BinarySI)
}

// fitToQuotas gives each container the limits that a quota demands and no LimitRange supplies. It takes at most half of what is left.
func fitToQuotas(quotas []corev1.ResourceQuota) func(*corev1.Pod) {
	limits := corev1.ResourceList{}
	for name, usual := range usualLimits {
		limits[name] = quantity(name, max(withinQuotas(quotas, name, usual.MilliValue()), milli(leastLimits, name)))
	}
	return func(pod *corev1.Pod) {
		eachContainer(pod, func(container *corev1.Container) {
			own := container.Resources.DeepCopy()
			container.Resources.Limits, container.Resources.Requests = limits.DeepCopy(), leastLimits.DeepCopy()
			maps.Copy(container.Resources.Requests, own.Requests)
			for name, request := range container.Resources.Requests {
				if limit, limited := limits[name]; limited && request.Cmp(limit) > 0 {
					container.Resources.Limits[name] = request
				}
			}
			maps.Copy(container.Resources.Limits, own.Limits)
			for name, limit := range own.Limits {
				if _, requested := own.Requests[name]; !requested {
					container.Resources.Requests[name] = limit // as Kubernetes would have it
				}
			}
		})
	}
}

// bounds are what a namespace's LimitRanges say of one resource of a container, in thousandths. Zero means that they say nothing.
type bounds struct{ least, most, ratio, defaultLimit, defaultRequest int64 }

func boundsOf(ranges []corev1.LimitRange, name corev1.ResourceName) (b bounds) {
	lowest := func(a, b int64) int64 {
		if a == 0 || b == 0 {
			return max(a, b)
		}
		return min(a, b)
	}
	for _, each := range ranges {
		for _, item := range each.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				b = bounds{
					least: max(b.least, milli(item.Min, name)), most: lowest(b.most, milli(item.Max, name)),
					ratio:        lowest(b.ratio, milli(item.MaxLimitRequestRatio, name)),
					defaultLimit: lowest(b.defaultLimit, milli(item.Default, name)), defaultRequest: lowest(b.defaultRequest, milli(item.DefaultRequest, name)),
				}
			}
		}
	}
	return b
}

// fit returns a request and a limit within the bounds. The limit is as near to wanted as they allow, and at least the default.
func (b bounds) fit(request, wanted int64) (_, limit int64) {
	request = max(request, b.least)
	if b.most > 0 {
		wanted = min(wanted, b.most)
	}
	ratio := float64(b.ratio) / 1000
	if ratio > 0 {
		request = max(request, int64(math.Ceil(float64(b.defaultLimit)/ratio)))
		wanted = min(wanted, int64(float64(request)*ratio)/1000*1000)
	}
	return request, max(wanted, b.defaultLimit, request)
}

// fitToLimitRanges states the limits that a LimitRange would otherwise choose, and raises the requests that it would refuse.
// A default limit is meant for any container, so the main one gets the wanted limits as far as the LimitRanges and quotas allow.
// It reports whether that is more than the default. A limit from a podOverride stays.
func fitToLimitRanges(ctx context.Context, api client.Reader, pod *corev1.Pod, wanted corev1.ResourceList) (raised bool) {
	var ranges corev1.LimitRangeList
	if api.List(ctx, &ranges, client.InNamespace(pod.Namespace)) != nil || len(ranges.Items) == 0 {
		return false // admission applies the defaults
	}
	quotas := listQuotas(ctx, api, pod.Namespace)
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		b := boundsOf(ranges.Items, name)
		eachContainer(pod, func(container *corev1.Container) {
			if _, chosen := container.Resources.Limits[name]; chosen || b.defaultLimit == 0 {
				return
			}
			request, room := b.defaultRequest, int64(0)
			if own, requested := container.Resources.Requests[name]; requested {
				request = own.MilliValue()
			}
			if container.Name == containerName {
				room = withinQuotas(quotas, name, milli(wanted, name))
			}
			request, limit := b.fit(request, room)
			raised = raised || limit > max(b.defaultLimit, request)
			container.Resources.Requests = withQuantity(container.Resources.Requests, name, request)
			container.Resources.Limits = withQuantity(container.Resources.Limits, name, limit)
		})
	}
	return raised
}

// withQuantity copies the list, since containers may share one.
func withQuantity(list corev1.ResourceList, name corev1.ResourceName, thousandths int64) corev1.ResourceList {
	changed := corev1.ResourceList{}
	maps.Copy(changed, list)
	changed[name] = quantity(name, thousandths)
	return changed
}
