package apiserver

import (
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	generated "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"belay.dev/belay/internal/kube/scheme"
)

// configureOpenAPI sets both versions, as kubectl's validation needs.
func configureOpenAPI(config *server.Config) {
	namer := openapi.NewDefinitionNamer(extensions.Scheme, scheme.Scheme())
	config.OpenAPIConfig = server.DefaultOpenAPIConfig(definitions, namer)
	config.OpenAPIV3Config = server.DefaultOpenAPIV3Config(definitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIV3Config.Info.Title = "Belay", "Belay"
}

// definitions gives the core kinds open schemas, since their generated ones come only with Kubernetes itself.
// The server still refuses an unknown field, when it decodes into the Go type.
func definitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	all := generated.GetOpenAPIDefinitions(ref)
	open := func(properties map[string]spec.Schema) spec.Schema {
		return spec.Schema{
			SchemaProps:      spec.SchemaProps{Type: []string{"object"}, Properties: properties},
			VendorExtensible: spec.VendorExtensible{Extensions: spec.Extensions{"x-kubernetes-preserve-unknown-fields": true}},
		}
	}
	metadata := metav1.ObjectMeta{}.OpenAPIModelName()
	for _, kind := range coreKinds {
		all[util.GetCanonicalTypeName(kind.object)] = common.OpenAPIDefinition{
			Schema:       open(map[string]spec.Schema{"metadata": {SchemaProps: spec.SchemaProps{Ref: ref(metadata)}}}),
			Dependencies: []string{metadata},
		}
		all[util.GetCanonicalTypeName(kind.list)] = common.OpenAPIDefinition{Schema: open(nil)}
	}
	return all
}
